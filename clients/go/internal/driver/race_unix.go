//go:build race && unix

package main

import (
	"log"
	"os"
	"syscall"
)

// The race detector reads its options before any Go code runs, so the driver starts itself again with them.
func init() {
	if _, isSet := os.LookupEnv("GORACE"); isSet {
		return
	}
	program, err := os.Executable()
	if err == nil {
		err = syscall.Exec(program, os.Args, append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0"))
	}
	log.Fatal(err)
}
