package dlock_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	dlock "dlock.dev/client"
)

func TestBadRequestsAreRejectedBeforeAnyIsSent(t *testing.T) {
	ctx, other, lock := begin(t)
	outer := acquire(t, other, lock)
	client := newClient(t, tapped(func(request *http.Request) { t.Errorf("it sent %v", request.URL) }))
	with := func(options ...dlock.Option) dlock.Request { return dlock.Lock("z", options...) }
	for words, bad := range map[string]dlock.Request{
		"the lock name is empty":    dlock.Lock(""),
		"control character '\\n'":   dlock.Lock("z\n"),
		`name "z\xff" is not UTF-8`: dlock.Lock("z\xff"),
		"is named twice":            dlock.Lock("a"),
		"too short for a TTL":       with(dlock.WithTTL(30)),
		"ttl: \"721h0m0s\" is too":  with(dlock.WithTTL(721 * time.Hour)),
		"timeout: \"-1s\" is neg":   with(dlock.WithTimeout(-time.Second)),
		"minHold: ":                 with(dlock.WithMinHold(-1)),
		"permits is 0":              with(dlock.WithPermits(0)),
		"permits is 1001":           with(dlock.WithPermits(1001)),
		"holder has 254 characters": with(dlock.WithHolder(strings.Repeat("é", 254))),
		"note has 1025 characters":  with(dlock.WithNote(strings.Repeat("é", 1025))),
		`bad namespace "../x"`:      with(dlock.WithLockNamespace("../x")),
		"the hold is nil":           with(dlock.Reenter(nil)),
		"the key is empty":          with(dlock.Once("")),
		"the key is not UTF-8":      with(dlock.Once("\xff")),
		"once needs a mutex":        with(dlock.Once("v7"), dlock.Shared()),
		"the group has 254 bytes":   with(dlock.Supersede(strings.Repeat("é", 127))),
		"name one with supersede":   with(dlock.Preempt()),
		"no item can be called":     with(dlock.WithItem(" red")),
		"takes one item":            with(dlock.WithItem("red"), dlock.WithPermits(2)),
	} {
		_, err := client.AcquireAll(ctx, []dlock.Request{dlock.Lock("a"), bad}, dlock.Option{})
		fails(t, err, dlock.ErrInvalid, words)
	}
	_, err := client.AcquireAll(ctx, nil)
	fails(t, err, dlock.ErrInvalid, "at least one lock")

	elsewhere, err := dlock.NewInNamespace("elsewhere")
	succeeds(t, err)
	defer elsewhere.Close()
	fails(t, elsewhere.Run(ctx, lock, succeed, dlock.Reenter(outer)), dlock.ErrInvalid, "in namespace "+other.Namespace())
}
