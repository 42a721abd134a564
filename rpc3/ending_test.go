package rpc3

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
)

// No budget counts them, and the other end can bring such an end about by breaking the protocol.
func TestAConnectionThatThisEndClosesKeepsNoWaitingRequests(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		s := r.server
		waiting := func() int {
			time.Sleep(100 * time.Millisecond)
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.requests.waiting.Len()
		}
		release := make(chan struct{})
		defer close(release)
		s.rpc.MustRegister("Wait", func() { <-release })
		var callers sync.WaitGroup
		for range s.rpc.cfg.MaxRequests + 10 {
			callers.Go(func() {
				_, err := Invoke[struct{}](t.Context(), r.to, "Wait")
				assert.ErrorIs(t, err, peer.ErrClosed)
			})
		}
		require.Equal(t, 10, waiting())
		s.conn.Abort(peer.ErrProtocol)
		assert.Zero(t, waiting())
		callers.Wait()
	})
}
