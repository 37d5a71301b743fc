package main

import (
	"fmt"
	"slices"

	"github.com/anishathalye/porcupine"
)

// A step is something that a client did, at some moment from Call to Return. Requests that failed are left out.
type step struct {
	Lock    string
	Permits int
	// "acquire"; "use", for which its client said that the hold was valid; or "release", with no error.
	Op           string
	Call, Return int64
	grant
}

type grant struct {
	Holder string
	Token  uint64
	Shared bool
	Slot   int
}

func (g grant) excludes(other grant) bool {
	return g.Shared != other.Shared || !g.Shared && g.Slot == other.Slot
}

// A lockState is never changed, since Porcupine goes back to earlier ones.
type lockState struct {
	holders []grant
	// The grants that have the highest token so far, also those that have ended.
	newest []grant
}

// fencedLock lets a hold end unseen, as by expiry, and so takes a new grant to end those that it excludes.
// An overlap then shows as a step of a hold that has ended.
var fencedLock = porcupine.Model{
	Init: func() any { return lockState{} },
	Step: func(state, input, _ any) (bool, any) { return state.(lockState).after(input.(step)) },
	Equal: func(a, b any) bool {
		left, right := a.(lockState), b.(lockState)
		return sameSet(left.holders, right.holders) && sameSet(left.newest, right.newest)
	},
	DescribeOperation: func(input, _ any) string { return fmt.Sprintf("%s %+v", input.(step).Op, input.(step).grant) },
}

func (s lockState) after(next step) (bool, lockState) {
	switch next.Op {
	case "acquire":
		if len(s.newest) == 0 || next.Token > s.newest[0].Token {
			s.newest = nil
		} else if next.Token < s.newest[0].Token || slices.ContainsFunc(s.newest, next.excludes) {
			return false, s
		}
		holders := append(without(s.holders, next.excludes), next.grant)
		return next.Shared || next.Slot < next.Permits, lockState{holders, append(slices.Clone(s.newest), next.grant)}
	case "use":
		return slices.Contains(s.holders, next.grant), s
	case "release":
		others := without(s.holders, func(holder grant) bool { return holder == next.grant })
		return len(others) < len(s.holders), lockState{others, s.newest}
	}
	return false, s
}

func without(grants []grant, isUnwanted func(grant) bool) []grant {
	return slices.DeleteFunc(slices.Clone(grants), isUnwanted)
}

func sameSet(a, b []grant) bool {
	return len(a) == len(b) && len(without(a, func(it grant) bool { return slices.Contains(b, it) })) == 0
}
