// Judge asks Porcupine whether a history of the mixed soak could have come from a fenced lock.
//
//	judge HISTORY.jsonl
//
// For each lock that fails it draws the history in an HTML file beside that one, and then exits 1.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

const patience = 10 * time.Minute

func main() {
	if len(os.Args) != 2 {
		log.Fatal("name one history: judge HISTORY.jsonl")
	}
	file, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	byLock := map[string][]step{}
	for lines := json.NewDecoder(file); lines.More(); {
		var next step
		if err := lines.Decode(&next); err != nil {
			log.Fatal(err)
		}
		byLock[next.Lock] = append(byLock[next.Lock], next)
	}
	exitCode := 0
	for lock, steps := range byLock {
		verdict := porcupine.CheckOperationsTimeout(fencedLock, operations(steps), patience)
		fmt.Printf("%s: %s, in %d steps\n", lock, verdict, len(steps))
		if verdict != porcupine.Ok {
			exitCode = 1
			_, attempts := porcupine.CheckOperationsVerbose(fencedLock, operations(steps), patience)
			if err := porcupine.VisualizePath(fencedLock, attempts, os.Args[1]+"."+lock+".html"); err != nil {
				log.Fatal(err)
			}
		}
	}
	os.Exit(exitCode)
}

func operations(steps []step) (all []porcupine.Operation) {
	for _, next := range steps {
		all = append(all, porcupine.Operation{Input: next, Call: next.Call, Return: next.Return})
	}
	return all
}
