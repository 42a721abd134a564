package pools

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// clog cuts a pool's only replica off, and fills the queue that leads to it. The pool has yet to notice.
func (s *service) clog(pool *rpc3.Pool) {
	s.replicas[0].rpc.MustRegister("Take", func([]byte) {})
	s.network.Partition(clientHost, host(0))
	for _, size := range []int{1 << 20, 1 << 14, 1 << 8, 0} {
		var err error
		for err == nil {
			err = pool.Target().Call("Take", make([]byte, size))
		}
		require.ErrorIs(s.t, err, peer.ErrQueueFull)
	}
}

func TestARequestThatGaveUpOnAFullQueueMakesNoLaterOneRunTwice(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.work = func(ctx context.Context, _ int) error { return pause(ctx, 10*delay) }
		s.start(0)
		addrs := make(chan []string, 1)
		addrs <- []string{s.addr(0)}
		pool := s.pool(0, rpc3.PoolConfig{Resolve: latest(addrs)})
		time.Sleep(time.Second)
		s.clog(pool)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := rpc3.Invoke[int](ctx, pool.Target().Idempotent(), "Work", 0)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, rpc3.ErrNotRun)

		s.start(1)
		s.start(2)
		addrs <- []string{s.addr(1), s.addr(2)}
		time.Sleep(time.Minute)
		require.Len(t, pool.Conns(), 2)
		require.NoError(t, s.call(pool.Target(), 1).err)
		time.Sleep(time.Second)
		assert.Len(t, s.runsOf(1), 1)
	})
}

func TestACallThatWaitsForRoomLeavesASilentReplica(t *testing.T) {
	for name, call := range map[string]func(context.Context, rpc3.Target) error{
		"a request": func(ctx context.Context, to rpc3.Target) error {
			_, err := rpc3.Invoke[int](ctx, to, "Work", 1)
			return err
		},
		"a one-way call": func(ctx context.Context, to rpc3.Target) error { return to.CallContext(ctx, "Work", 1) },
		"a stream": func(ctx context.Context, to rpc3.Target) error {
			_, err := rpc3.Invoke[struct{}](ctx, to, "Upload", func(func(int) bool) {})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				s.start(0)
				s.start(1)
				s.replicas[1].rpc.MustRegister("Upload", func(func(func(int, error) bool)) {})
				addrs := make(chan []string, 1)
				addrs <- []string{s.addr(0)}
				pool := s.pool(0, rpc3.PoolConfig{Resolve: latest(addrs), MaxAttempts: 1})
				time.Sleep(2 * time.Second)
				s.clog(pool)
				addrs <- []string{s.addr(0), s.addr(1)}
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				assert.NoError(t, call(ctx, pool.Target()))
			})
		})
	}
}

// latest returns a Resolve that gives the last list to have been sent.
func latest(lists <-chan []string) func(context.Context) ([]string, error) {
	var list []string
	return func(context.Context) ([]string, error) {
		select {
		case list = <-lists:
		default:
		}
		return list, nil
	}
}
