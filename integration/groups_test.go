package integration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestAGroupsTargetIsItsMembersOfTheMoment(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(3)
		var heard []*tape[int]
		for _, c := range s.Clients {
			heard = append(heard, record[int](c.RPC, "Hear"))
		}
		first, second := s.Clients[0].ServerConn, s.Clients[1].ServerConn
		red := s.server.Group("red")
		to := red.Target()
		require.NoError(t, to.Call("Hear", 0))
		for _, conn := range []*peer.Conn{second, first, first} {
			require.NoError(t, s.server.Group("red").Add(conn))
		}
		require.NoError(t, s.server.Group("blue").Add(s.Clients[2].ServerConn))
		assert.Equal(t, []*peer.Conn{first, second}, red.Conns())
		require.NoError(t, to.Call("Hear", 1))
		require.NoError(t, red.Except(first).Header("k", "v").Call("Hear", 2))
		red.Remove(second)
		red.Remove(s.Clients[2].ServerConn)
		require.NoError(t, request(t.Context(), to, "Hear", 3))
		time.Sleep(settle)
		assert.Equal(t, [][]int{{1, 3}, {1, 2}, nil}, [][]int{heard[0].all(), heard[1].all(), heard[2].all()})
	})
}

func TestAGroupForgetsAClosedConnection(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(1)
		conn, red := s.Clients[0].ServerConn, s.server.Group("red")
		require.NoError(t, red.Add(conn))
		var left tape[int]
		s.server.OnDisconnect(func(*peer.Conn, error) { left.add(len(red.Conns())) })
		assert.ErrorContains(t, red.Add(s.Clients[0].Conn), "another handler")
		require.NoError(t, s.Clients[0].Conn.Close())
		assert.Equal(t, []int{0}, left.await(s, 1))
		assert.NoError(t, red.Target().Call("Hear"))
		assert.ErrorIs(t, request(t.Context(), red.Target(), "Hear"), rpc3.ErrNotRun)
		assert.ErrorIs(t, red.Add(conn), peer.ErrClosed)
		assert.ErrorContains(t, red.Add(nil), "nil")
	})
}
