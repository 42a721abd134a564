package pool

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
)

// A roster knows which replicas are ready, and why others are not. It is safe for concurrent use.
type roster struct {
	current atomic.Pointer[view]

	mu         sync.Mutex
	ready      []*replica
	dialErrors map[string]error // for each address; nil unless its last dial failed
	resolveErr error
	closed     bool
}

// A view is a roster at one moment. It never changes.
type view struct {
	ready []*replica
	// hopeless is why waiting for a replica is of no use, or nil.
	hopeless error
	outdated chan struct{} // closes when there is a newer view
}

func (ro *roster) init() { ro.current.Store(&view{outdated: make(chan struct{})}) }

func (ro *roster) view() *view { return ro.current.Load() }

// change runs edit under the lock, and publishes the result.
func (ro *roster) change(edit func()) {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	edit()
	next := &view{outdated: make(chan struct{})}
	switch {
	case ro.closed:
		next.hopeless = ErrClosed
	case len(ro.ready) == 0 && ro.allRefuse():
		next.hopeless = fmt.Errorf("no replica is ready: %w", ro.cause())
	default:
		next.ready = slices.Clone(ro.ready)
	}
	close(ro.current.Swap(next).outdated)
}

func (ro *roster) close() { ro.change(func() { ro.closed = true }) }

func (ro *roster) setReady(r *replica, ready bool) {
	ro.change(func() {
		ro.ready = slices.DeleteFunc(ro.ready, func(other *replica) bool { return other == r })
		if ready {
			ro.ready = append(ro.ready, r)
		}
	})
}

func (ro *roster) setAddresses(addrs []string) {
	ro.change(func() {
		kept := map[string]error{}
		for _, addr := range addrs {
			kept[addr] = ro.dialErrors[addr]
		}
		ro.dialErrors, ro.resolveErr = kept, nil
	})
}

func (ro *roster) setResolveError(err error) {
	ro.change(func() { ro.resolveErr = fmt.Errorf("resolve: %w", err) })
}

func (ro *roster) setDialError(addr string, err error) {
	ro.change(func() {
		if _, wanted := ro.dialErrors[addr]; wanted {
			ro.dialErrors[addr] = err
		}
	})
}

// allRefuse reports whether every dial has failed in a way that waiting will not mend. It needs ro.mu held.
func (ro *roster) allRefuse() bool {
	for _, err := range ro.dialErrors {
		if err == nil || isTemporary(err) {
			return false
		}
	}
	return len(ro.dialErrors) > 0
}

func isTemporary(err error) bool {
	for _, kind := range [...]error{peer.ErrNoAnswer, peer.ErrFull, peer.ErrNotAccepting, peer.ErrReset, peer.ErrTimeout, peer.ErrClosedByRemote} {
		if errors.Is(err, kind) {
			return true
		}
	}
	_, lookup := errors.AsType[*net.DNSError](err)
	return lookup
}

// cause returns one reason why no replica is ready. It needs ro.mu held.
func (ro *roster) cause() error {
	for _, addr := range slices.Sorted(maps.Keys(ro.dialErrors)) {
		if err := ro.dialErrors[addr]; err != nil {
			return err
		}
	}
	switch {
	case ro.resolveErr != nil:
		return ro.resolveErr
	case len(ro.dialErrors) == 0:
		return errors.New("Resolve has not returned yet")
	}
	return fmt.Errorf("%w yet from its %d addresses", peer.ErrNoAnswer, len(ro.dialErrors))
}

// unavailable returns the error of a call that found no replica ready.
func (ro *roster) unavailable() error {
	if err := ro.view().hopeless; err != nil {
		return err
	}
	ro.mu.Lock()
	defer ro.mu.Unlock()
	return fmt.Errorf("no replica is ready: %w", ro.cause())
}

// acquire returns the less loaded of two ready replicas, which must be released.
// It returns nil if all are among avoid. It also returns the view that it chose from.
func (ro *roster) acquire(avoid []*replica) (*replica, *view) {
	for {
		v := ro.view()
		candidates := v.ready
		if len(avoid) > 0 {
			candidates = slices.DeleteFunc(slices.Clone(candidates), func(r *replica) bool { return slices.Contains(avoid, r) })
		}
		if len(candidates) == 0 {
			return nil, v
		}
		// A replica leaves the roster before it refuses, so the next view lacks it.
		if r := lessLoadedOfTwo(candidates); r.acquire() {
			return r, v
		}
	}
}

func lessLoadedOfTwo(replicas []*replica) *replica {
	n := len(replicas)
	if n == 1 {
		return replicas[0]
	}
	first := rand.IntN(n)
	a, b := replicas[first], replicas[(first+1+rand.IntN(n-1))%n]
	if b.load.Load() < a.load.Load() {
		return b
	}
	return a
}
