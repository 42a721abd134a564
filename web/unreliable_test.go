//go:build !js

package web_test

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// moves holds the numbers of the calls of Move that have arrived.
type moves struct {
	mu      sync.Mutex
	numbers []int
}

func recordMoves(rpc *rpc3.RPC) *moves {
	m := &moves{}
	rpc.MustRegister("Move", func(number int, _ []byte) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.numbers = append(m.numbers, number)
	})
	return m
}

func (m *moves) arrived() []int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.numbers)
}

func TestNoUnreliableMessageWaitsForAWebSocket(t *testing.T) {
	for name, c := range map[string]struct{ inRoom, behindReliable bool }{
		"alone": {}, "in a room": {inRoom: true}, "behind a reliable one": {behindReliable: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t, setup{})
				client, _ := s.connect(peer.WebSocket)
				target, got := client.rpc.To(client.Conn), recordMoves(s.rpc)
				if c.inRoom {
					target, got = joinRoom(t, s, client)
				}
				send := func(from, to int) {
					for number := from; number < to; number++ {
						require.NoError(t, target.Reliability(peer.Unreliable).Call("Move", number, make([]byte, 1000)))
						time.Sleep(time.Millisecond)
					}
				}
				send(0, 1)
				time.Sleep(time.Second)
				s.cut(true)
				send(1, 30) // more than the window
				if c.behindReliable {
					require.NoError(t, target.Call("Move", -1, []byte{}))
				}
				send(30, 100)
				s.cut(false) // well within UnreliableTTL
				time.Sleep(time.Second)
				assert.Greater(t, len(got.arrived()), 10)
				assert.Less(t, slices.Max(got.arrived()), 30, "only what had left")
				assert.Equal(t, c.behindReliable, slices.Contains(got.arrived(), -1))

				send(100, 101)
				time.Sleep(time.Second)
				assert.Contains(t, got.arrived(), 100)
			})
		})
	}
}

// joinRoom returns the target of a client's calls to a new room, and what arrives there.
func joinRoom(t *testing.T, s *scene, c *client) (rpc3.Target, *moves) {
	host, err := room.NewHost(s.rpc, room.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, host.Close()) })
	opened := make(chan *moves, 1)
	require.NoError(t, host.Define("match", room.Kind{Rate: 60, Open: func(r *room.Room) (func() error, error) {
		opened <- recordMoves(r.RPC())
		return func() error { return nil }, nil
	}}))
	rpc := rpc3.New(rpc3.Config{})
	inside, err := room.Join(t.Context(), c.Conn, rpc, room.Query{Kind: "match", Create: true})
	require.NoError(t, err)
	return rpc.To(inside), <-opened
}

func TestAnUnreliableMessageDoesNotWaitForAWebSocketsCredit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{rpc: polled})
		c := s.newClient(rpc3.Config{})
		c.peer = newPeer(t, s.network, c.host+":2", c.rpc, peer.Config{UnreliableTTL: time.Hour})
		require.NoError(t, c.dial(peer.WebSocket))
		got, target := recordMoves(s.rpc), c.rpc.To(c.Conn)
		for range 4 { // the server does not poll, so the credit runs out
			require.NoError(t, target.Call("Move", 0, make([]byte, 1<<20)))
		}
		time.Sleep(5 * time.Second)
		require.NoError(t, target.Reliability(peer.Unreliable).Call("Move", 1, []byte{}))
		for range 50 {
			time.Sleep(100 * time.Millisecond)
			s.rpc.Poll()
		}
		assert.Equal(t, []int{0, 0, 0, 0}, got.arrived())
	})
}

func TestADownloadLeavesRoomForUnreliableMessages(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		s := newScene(t, setup{rate: 200_000})
		c, conn := s.connect(over)
		got := recordMoves(c.rpc)
		require.NoError(t, s.rpc.To(conn).Channel(1).Call("Move", -1, make([]byte, 1<<20)))
		const count = 120
		for number := range count {
			require.NoError(t, s.rpc.To(conn).Reliability(peer.Unreliable).Call("Move", number, make([]byte, 100)))
			time.Sleep(tick)
		}
		time.Sleep(time.Second)
		require.NotContains(t, got.arrived(), -1, "the download goes on")
		assert.Greater(t, len(got.arrived()), count*9/10)
	})
}
