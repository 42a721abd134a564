package rpc3

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
)

// A road is a connection whose server echoes requests.
type road struct {
	t              *testing.T
	client, server *session
	to             Target
}

func onRoad(t *testing.T, test func(*testing.T, *road)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		network := netsim.New(1, netsim.Link{Delay: time.Millisecond})
		open := func(addr string, r *RPC) *peer.Peer {
			socket, err := network.Listen(addr)
			require.NoError(t, err)
			p, err := peer.New(socket, r, peer.Config{})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, p.Close()) })
			return p
		}
		server, client := New(Config{}), New(Config{})
		server.MustRegister("Echo", func(b []byte, delay time.Duration) []byte { time.Sleep(delay); return b })
		conn, err := open("10.0.0.2:1", client).Dial(t.Context(), open("10.0.0.1:1", server).DialAddr())
		require.NoError(t, err)
		r := &road{t, client.sessionOf(conn), server.allSessions()[0], client.To(conn)}
		require.True(t, answered(r.echo(r.to, 1, 0)))
		test(t, r)
	})
}

// echo starts a request, and returns a channel that closes when it has succeeded.
func (r *road) echo(to Target, size int, delay time.Duration) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		got, err := Invoke[[]byte](r.t.Context(), to, "Echo", make([]byte, size), delay)
		if assert.NoError(r.t, err) && assert.Len(r.t, got, size) {
			close(done)
		}
	}()
	return done
}

func answered(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(100 * time.Millisecond):
		return false
	}
}

func TestSmallRequestsAndRepliesWaitForTheConvoy(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		for _, c := range []*convoy{&r.client.convoy, &r.server.convoy} {
			c.expect()
			done := r.echo(r.to, 1, 0)
			assert.False(t, answered(done))
			c.arrive()
			assert.True(t, answered(done))
		}
	})
}

func TestALateMemberSendsWhatTheConvoyHolds(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		c := &r.client.convoy
		for range timekeepers + 1 {
			c.expect()
		}
		done := r.echo(r.to, 1, 0)
		assert.False(t, answered(done))
		for range timekeepers {
			c.arrive()
		}
		assert.True(t, answered(done))
	})
}

func TestLargeAndImmediateRequestsJoinNoConvoy(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		r.client.convoy.expect()
		assert.True(t, answered(r.echo(r.to, convoySize, 0)))
		assert.True(t, answered(r.echo(r.to.Priority(peer.Immediate), 1, 0)))
	})
}

func TestASlowHandlerHoldsUpNoReplyInItsConvoy(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		r.client.convoy.expect()
		slow := r.echo(r.to, 1, time.Second)
		var quick sync.WaitGroup
		for range 20 {
			done := r.echo(r.to, 1, 0)
			quick.Go(func() { assert.True(t, answered(done)) })
		}
		synctest.Wait()
		r.client.convoy.arrive()
		quick.Wait()
		<-slow
		assert.Zero(t, r.client.convoy.coming.Load()+r.server.convoy.coming.Load())
	})
}
