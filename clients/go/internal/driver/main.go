// Driver is the Go client's side of the conformance suite. tests/conformance/README.md has its protocol.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"sync"
)

type object = map[string]any

func main() {
	if len(os.Args) > 1 && os.Args[1] == "replay" {
		eachLine(new(replay).take)
		return
	}
	serve()
}

func eachLine[T any](take func(T)) {
	for lines := json.NewDecoder(os.Stdin); ; {
		var line T
		if err := lines.Decode(&line); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		take(line)
	}
}

var output sync.Mutex

func printLine(line object) {
	output.Lock()
	defer output.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(line); err != nil {
		log.Fatal(err)
	}
}

// withoutBlanks leaves out each field that has no value.
func withoutBlanks(fields object) object {
	for name, value := range fields {
		if inner, isObject := value.(object); value == nil || value == "" || (isObject && inner == nil) {
			delete(fields, name)
		}
	}
	return fields
}
