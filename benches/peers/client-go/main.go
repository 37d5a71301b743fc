// One client of client-go's Lease lock. benches/locks/peers.rs describes its input and output.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func now() float64 {
	var moment unix.Timespec
	must(0, unix.ClockGettime(unix.CLOCK_MONOTONIC, &moment))
	return float64(moment.Nano()) / 1e9
}

// takeTurn returns once the Lease is released.
func takeTurn(lock resourcelock.Interface, retry, hold time.Duration) {
	asked := now()
	ctx, release := context.WithCancel(context.Background())
	defer release()
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock:            lock,
		LeaseDuration:   15 * time.Second,
		RenewDeadline:   10 * time.Second,
		RetryPeriod:     retry,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {
				granted := now()
				time.Sleep(hold)
				fmt.Println(asked, granted, now())
				release()
			},
			OnStoppedLeading: func() {},
		},
	})
}

func main() {
	setting, namespace, name := os.Args[1], os.Args[2], os.Args[3]
	hold := time.Duration(must(strconv.ParseFloat(os.Args[4], 64)) * float64(time.Second))
	retry := 2 * time.Second
	if setting == "fastest" {
		retry = 10 * time.Millisecond
	}
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	// The default of 5 requests a second would be all that is measured.
	config.QPS = -1
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
		Client:     must(coordination.NewForConfig(config)),
		LockConfig: resourcelock.ResourceLockConfig{Identity: strconv.Itoa(os.Getpid())},
	}
	fmt.Println("ready")
	var end float64
	must(fmt.Scan(&end))
	for now() < end {
		takeTurn(lock, retry, hold)
	}
}
