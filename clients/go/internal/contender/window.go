package contender

import (
	"slices"
	"time"

	"dlock.dev/client/internal/api"
)

// Forgetting a write only shortens the window, and a confirmation lags by a write or two.
const writesKept = 4

// window is the time in which a client may act: once it has seen Held with no acknowledgement awaited, until
// status.ttl after it sent the last write that counts. Answers and sightings may come in any order.
type window struct {
	isClosed bool
	// ttl is zero until the claim was seen Held.
	ttl       time.Duration
	uncounted []write
	// confirmed is the highest status.confirmedGeneration seen.
	confirmed *int64
	// start is when the last write that counts was sent.
	start Moment
}

type write struct {
	generation int64
	sent       Moment
}

func newWindow() window { return window{start: notYet} }

// answered takes the answer to this client's own create or renewal.
func (w *window) answered(sent Moment, answer *api.Claim) {
	if !w.isClosed && answer.Status.Phase != api.Revoked {
		if len(w.uncounted) == writesKept {
			w.uncounted = w.uncounted[1:]
		}
		w.uncounted = append(w.uncounted, write{answer.Meta.Generation, sent})
	}
	w.saw(answer)
}

// saw takes the claim as a watch or a read showed it.
func (w *window) saw(claim *api.Claim) {
	if hasEnded(claim) || w.isClosed {
		w.close()
		return
	}
	if shown := claim.Status.ConfirmedGeneration; shown != nil && (w.confirmed == nil || *shown > *w.confirmed) {
		w.confirmed = shown
	}
	if claim.Status.Phase == api.Held && !claim.AwaitsAcknowledgement() {
		// A TTL only grows, so a shorter one is from an older version.
		w.ttl = max(w.ttl, claim.Status.TTL.Length)
	}
	// Only a Held claim tells whether its lock has a backend.
	if w.ttl > 0 {
		w.uncounted = slices.DeleteFunc(w.uncounted, func(it write) bool {
			counts := w.confirmed == nil || it.generation <= *w.confirmed
			if counts {
				w.start = max(w.start, it.sent)
			}
			return counts
		})
	}
}

func (w *window) close() { *w = window{isClosed: true, start: notYet} }

// deadline is until when nobody else can have the permit. It is long past unless the window is open.
func (w *window) deadline() Moment {
	if w.start == notYet {
		return 0
	}
	return after(w.start, w.ttl)
}

func hasEnded(claim *api.Claim) bool { return claim.IsOver() || claim.HasEndedUncleanly() }
