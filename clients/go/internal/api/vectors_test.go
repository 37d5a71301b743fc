package api

import (
	"encoding/json"
	"os"
	"testing"
	"time"
)

type duration struct {
	Text  string
	Nanos time.Duration
}

// vectors are what all clients must agree on.
type vectors struct {
	Names               []struct{ Text, Object string }
	BadNames            []string
	WrittenDurations    []duration
	UnwritableDurations []time.Duration
	ReadDurations       []duration
	UnreadableDurations []string
}

func readVectors(t *testing.T) (v vectors) {
	text, err := os.ReadFile("../../../vectors.json")
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	if err != nil {
		t.Fatal(err)
	}
	if min(len(v.Names), len(v.BadNames), len(v.WrittenDurations), len(v.UnwritableDurations),
		len(v.ReadDurations), len(v.UnreadableDurations)) == 0 {
		t.Fatalf("a list is missing: %+v", v)
	}
	return v
}

func TestNamesMapAsInEveryClient(t *testing.T) {
	v := readVectors(t)
	for _, name := range v.Names {
		if object, err := LockObjectName(name.Text), CheckLockName(name.Text); object != name.Object || err != nil {
			t.Errorf("%q gives %q and %v, want %q", name.Text, object, err, name.Object)
		}
	}
	for _, name := range v.BadNames {
		if CheckLockName(name) == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}

func TestDurationsAreWrittenAsInEveryClient(t *testing.T) {
	v := readVectors(t)
	for _, want := range v.WrittenDurations {
		if span, err := NewSpan(want.Nanos); span.Text != want.Text || err != nil {
			t.Errorf("%v gives %q and %v, want %q", want.Nanos, span.Text, err, want.Text)
		}
	}
	for _, length := range v.UnwritableDurations {
		if span, err := NewSpan(length); err == nil {
			t.Errorf("%v is written as %q", length, span.Text)
		}
	}
}

func TestDurationsAreReadAsInEveryClient(t *testing.T) {
	v := readVectors(t)
	var span Span
	for _, want := range v.ReadDurations {
		if err := span.UnmarshalText([]byte(want.Text)); span.Length != want.Nanos || err != nil {
			t.Errorf("%q gives %v and %v, want %v", want.Text, span.Length, err, want.Nanos)
		}
	}
	for _, text := range v.UnreadableDurations {
		if span.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q is read as %v", text, span.Length)
		}
	}
}
