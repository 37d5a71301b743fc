package dlock

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"dlock.dev/client/internal/api"
)

// Request is one of several locks that are asked for together. [Lock] makes it.
type Request struct {
	lock    string
	options []Option
}

// Lock names a lock, with its own options, for [Client.AcquireAll] or [Client.RunAll].
func Lock(name string, options ...Option) Request { return Request{name, slices.Clone(options)} }

// draft is what options change.
type draft struct {
	api.Spec
	// outer is the claim to re-enter.
	outer *api.Claim
}

// spec checks the request for a client of this namespace. Its own options come after the common ones.
func (r Request) spec(namespace string, common []Option) (api.Spec, error) {
	d := draft{Spec: api.Spec{Lock: r.lock}}
	for _, option := range slices.Concat(common, r.options) {
		if option.apply == nil {
			continue
		}
		if err := option.apply(&d); err != nil {
			return api.Spec{}, err
		}
	}
	d.Holder = cmp.Or(d.Holder, defaultHolder())
	if d.outer != nil {
		d.Reenters = api.ObjectRef{Name: d.outer.Meta.Name, UID: d.outer.Meta.UID}
		d.LockNamespace = cmp.Or(d.LockNamespace, d.outer.Spec.LockNamespace)
	}
	return d.Spec, cmp.Or(api.CheckLockName(d.Lock), d.contradiction(namespace))
}

func (d *draft) contradiction(namespace string) error {
	switch isMutex := d.Mode != api.Shared && d.Permits <= 1; {
	case d.Once != "" && !isMutex:
		return errors.New("once needs a mutex: ask for one exclusive permit, or leave once out")
	case d.RememberFor.IsSet() && d.Once == "":
		return errors.New("rememberFor says how long a key of once is kept: name one with once")
	case d.Preempt && d.Supersede == "":
		return errors.New("preempt revokes the holders of a group: name one with supersede")
	case d.Sequence != nil && d.Supersede == "":
		return errors.New("sequence orders the claims of a group: name one with supersede")
	case d.Item != "" && (!isMutex || d.Once != ""):
		return errors.New("a claim takes one item, exclusively: leave shared, permits and once out")
	case d.outer != nil && d.outer.Meta.Namespace != namespace:
		return fmt.Errorf("the hold to re-enter has its claim in namespace %s: use a client of that namespace",
			d.outer.Meta.Namespace)
	}
	return nil
}

var defaultHolder = sync.OnceValue(func() string {
	// With no name at all, the operator shows the claim's.
	holder, _ := os.Hostname()
	// A Pod's host name is its own name.
	if user := cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME")); user != "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		holder = user + "@" + holder
	}
	return api.FirstChars(holder, api.MaxHolderChars)
})

// turn is a checked request, with its place in the caller's list.
type turn struct {
	spec  api.Spec
	place int
	// namespace and object name its lock.
	namespace, object string
}

// inOrder sorts the requests into the one order in which locks are taken together, so that no two such lists can
// deadlock. It fails for any bad request, so that no lock is waited for in vain.
func inOrder(requests []Request, namespace string, common []Option) ([]turn, error) {
	if len(requests) == 0 {
		return nil, invalid("there are no requests: name at least one lock")
	}
	turns := make([]turn, len(requests))
	for place, request := range requests {
		spec, err := request.spec(namespace, common)
		if err != nil {
			return nil, invalid("%s", err)
		}
		turns[place] = turn{spec, place, cmp.Or(spec.LockNamespace, namespace), api.LockObjectName(spec.Lock)}
	}
	compare := func(a, b turn) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.object, b.object))
	}
	slices.SortStableFunc(turns, compare)
	for i := 1; i < len(turns); i++ {
		if compare(turns[i-1], turns[i]) == 0 {
			return nil, invalid("the lock %s is named twice, and would wait for itself: drop one", turns[i-1].spec.Lock)
		}
	}
	return turns, nil
}
