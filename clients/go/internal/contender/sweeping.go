package contender

import "dlock.dev/client/internal/api"

// sweep looks out for the claim that an unanswered create may still make.
type sweep struct {
	until Moment
	// handled is the UID of the last claim of this name that has been dealt with.
	handled string
	// needsRead is true at first, since the watch may have begun too late to show the claim.
	needsRead bool
	stray     *api.Claim
}

// newSweep takes the claim that the filing ended with, if any.
func newSweep(own *api.Claim, now Moment) *sweep {
	s := &sweep{until: now + persistence, needsRead: true}
	if own != nil {
		s.handled = own.Meta.UID
	}
	return s
}

func (s *sweep) observe(claim *api.Claim) {
	if s != nil && claim.Meta.UID != s.handled {
		s.stray = claim
	}
}

func (s *sweep) takeStray() *api.Claim {
	stray := s.stray
	s.stray, s.handled = nil, stray.Meta.UID
	return stray
}

func (s *sweep) poll() []Action {
	if !s.needsRead {
		return nil
	}
	s.needsRead = false
	return []Action{Send{Call: Call{Verb: Read}, Timeout: Attempt, CanWait: true}}
}
