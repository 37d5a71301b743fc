package dlock_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	dlock "dlock.dev/client"
)

func TestAnObserverThatPanicsHarmsNoHoldAndALossIsLoggedOnce(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	succeeds(t, err)
	defer file.Close()
	defer log.SetOutput(log.Writer())
	log.SetOutput(file)

	var mu sync.Mutex
	var told []string
	ctx, lock := limited(t), newLock()
	client := newObservedClient(t, func(event dlock.Event) {
		mu.Lock()
		defer mu.Unlock()
		told = append(told, fmt.Sprint(event.Kind, ":", event.Token != 0, ":", event.Err != nil))
		panic("on purpose")
	})
	hasTold := func(want string) {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		equal(t, strings.Join(told, " "), want)
		told = nil
	}

	hold := acquire(t, client, lock)
	hasTold("waiting:false:false granted:true:false")
	fails(t, client.Run(ctx, lock, succeed, dlock.NoWait()), dlock.ErrBusy, lock)
	hasTold("waiting:false:false failed:false:true")
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	fails(t, client.Run(cancelled, lock, succeed), context.Canceled, lock)
	hasTold("waiting:false:false failed:false:false")
	revoke(t, hold)
	awaitEnd(t, hold.Context())
	fails(t, hold.Release(), dlock.ErrLost, "maintenance")
	fails(t, hold.Abandon("again"), dlock.ErrLost, "maintenance")
	hasTold("lost:true:true released:true:false")
	succeeds(t, client.Run(ctx, lock, succeed))
	hasTold("waiting:false:false granted:true:false released:true:false")

	logged, err := os.ReadFile(file.Name())
	succeeds(t, err)
	equal(t, strings.Count(string(logged), "WARN dlock: lost the lock "+lock), 1)
	equal(t, strings.Contains(string(logged), "the observer panicked"), true)
}
