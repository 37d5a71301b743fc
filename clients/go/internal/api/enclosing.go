package api

import (
	"os"
	"slices"
	"strings"
)

// EnclosingNames are those of the claims in DLOCK_CLAIM, outermost first.
func EnclosingNames() []string {
	return slices.DeleteFunc(strings.Fields(os.Getenv("DLOCK_CLAIM")), func(it string) bool { return !isObjectName(it) })
}

// After is the spec of a claim that is filed while these claims of the same request are held.
func (s Spec) After(earlier []*Claim) Spec {
	names := EnclosingNames()
	for _, claim := range earlier {
		names = append(names, claim.Meta.Name)
		// The first claim that queued stands for the request. With no number, a later one would pass for newer than it is.
		if s.Follows == "" && claim.Spec.Supersede != "" && claim.Spec.Reenters.Name == "" {
			s.Follows = claim.Meta.Name
			if s.Supersede == claim.Spec.Supersede {
				s.Preempt = false
				if s.Sequence == nil {
					s.Supersede = ""
				}
			}
		}
	}
	s.Enclosing = names[max(len(names)-MaxEnclosing, 0):]
	return s
}
