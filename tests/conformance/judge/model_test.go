package main

import (
	"testing"

	"github.com/anishathalye/porcupine"
)

func TestTheModelAllowsWhatAFencedLockDoesAndNoMore(t *testing.T) {
	ann, bob := grant{Holder: "ann", Token: 1}, grant{Holder: "bob", Token: 2}
	twin, beside := grant{Holder: "eve", Token: 1}, grant{Holder: "eve", Token: 1, Slot: 1}
	reader, second := grant{Holder: "joe", Token: 3, Shared: true}, grant{Holder: "kim", Token: 3, Shared: true}
	acquire := func(it grant) step { return step{Op: "acquire", Permits: 2, grant: it} }
	use := func(it grant) step { return step{Op: "use", grant: it} }
	release := func(it grant) step { return step{Op: "release", grant: it} }
	for _, story := range []struct {
		name    string
		isLegal bool
		steps   []step
	}{
		{"a hand-off", true, []step{acquire(ann), use(ann), release(ann), acquire(bob), use(bob)}},
		{"an expiry", true, []step{acquire(ann), acquire(bob), use(bob)}},
		{"two slots in one write", true, []step{acquire(ann), acquire(beside), use(ann), use(beside)}},
		{"two readers", true, []step{acquire(reader), acquire(second), use(reader), use(second)}},
		{"an overlap", false, []step{acquire(ann), acquire(bob), use(ann)}},
		{"a clean release of a lost hold", false, []step{acquire(ann), acquire(bob), release(ann)}},
		{"a writer beside a reader", false, []step{acquire(beside), acquire(reader), use(beside)}},
		{"a falling token", false, []step{acquire(bob), release(bob), acquire(ann)}},
		{"a token used twice", false, []step{acquire(ann), release(ann), acquire(twin)}},
		{"a third permit", false, []step{acquire(grant{Holder: "ann", Token: 1, Slot: 2})}},
	} {
		for i := range story.steps {
			story.steps[i].Call, story.steps[i].Return = int64(2*i), int64(2*i+1)
		}
		if porcupine.CheckOperations(fencedLock, operations(story.steps)) != story.isLegal {
			t.Errorf("%s: legal should be %v", story.name, story.isLegal)
		}
	}
}
