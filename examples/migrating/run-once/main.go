// Every replica calls run-once at the same minute. One runs the job; the others log who does, and exit 0.
//
//	[TURN=KEY] [REPLICA=NAME] run-once NAME COMMAND...
//
// A job that runs more often than daily needs a finer TURN, such as $(date -u +%FT%H).
package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	dlock "dlock.dev/client"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: run-once NAME COMMAND...")
	}
	err := runOnce(os.Args[1], os.Args[2:])

	var refusal *dlock.Error
	var exit *exec.ExitError
	switch {
	case errors.Is(err, dlock.ErrBusy) && errors.As(err, &refusal) && refusal.Holder != "":
		log.Printf("left to %s", refusal.Holder)
	case errors.Is(err, dlock.ErrBusy), errors.Is(err, dlock.ErrAlreadyDone):
		log.Print(err)
	case errors.As(err, &exit) && exit.Exited() && !errors.Is(err, dlock.ErrLost):
		os.Exit(exit.ExitCode())
	case err != nil:
		log.Fatal(err)
	}
}

func runOnce(job string, command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	client, err := dlock.New()
	if err != nil {
		return err
	}
	defer client.Close()

	turn := cmp.Or(os.Getenv("TURN"), time.Now().UTC().Format(time.DateOnly))
	return client.Run(ctx, "job:"+job, func(ctx context.Context, _ *dlock.Hold) error {
		return run(ctx, command)
	}, dlock.Once(turn), dlock.NoWait(), dlock.WithHolder(os.Getenv("REPLICA")))
}

// run kills the command, with all that it started, when ctx ends.
func run(ctx context.Context, command []string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd.Run()
}
