package outage

import (
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/fleet"
	"github.com/farcall/farcall/fleet/internal/testbed"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestAGameServerIsKilled(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		victim, others := s.busiest()
		lost := s.roomsOf(t, victim, others[0])[0]
		victim.Kill()
		killed := time.Now()
		s.games = others
		s.forget(victim.id)
		var racing sync.WaitGroup
		racing.Go(func() { s.race(12) }) // while its rooms are still listed
		s.awaitUnlisted(victim, killed, others...)
		racing.Wait()
		_, err := s.join(others[0], room.Query{ID: lost.ID})
		assert.ErrorIs(t, err, room.ErrNotFound)
	})
}

func TestTheLeadingNATSNodeIsKilled(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		leader, followers, err := s.cluster.Leader(t.Context(), "farcall-default")
		require.NoError(t, err)
		require.Equal(t, 2, followers)
		s.cluster.Nodes[leader].Kill()
		busiest, _ := s.busiest()
		s.closeARoom(busiest)
		s.race(12)
		s.checkSeats()
	})
}

func TestAllNATSNodesAreKilledAndComeBackEmpty(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		s.cluster.Close()
		busiest, _ := s.busiest()
		s.closeARoom(busiest)
		s.race(12)
		s.checkSeats()
		for node := range s.cluster.Nodes {
			require.NoError(t, s.cluster.Start(node))
		}
	})
}

func TestAServerIsCutOffFromNATS(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		alone, others := s.busiest()
		alone.relay.cut.Store(true)
		cut := time.Now()
		s.closeARoom(alone)
		var racing sync.WaitGroup
		racing.Go(func() { s.race(18) }) // while each side still lists the other's rooms
		s.awaitUnlisted(alone, cut, others...)
		racing.Wait()

		p, err := s.join(alone, newMatch)
		require.NoError(t, err)
		assert.True(t, strings.HasPrefix(p.room, alone.id))
		s.checkSeats()
		alone.relay.cut.Store(false)
	})
}

func TestAllServersAreCutOffFromNATS(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		for _, g := range s.games {
			g.relay.cut.Store(true)
		}
		cut := time.Now()
		busiest, others := s.busiest()
		s.closeARoom(busiest)
		s.awaitUnlisted(busiest, cut, others...)
		s.race(12)
		s.checkSeats() // so no game traffic passes through NATS
		for _, g := range s.games {
			g.relay.cut.Store(false)
		}
	})
}

func TestAMemberThatStartsBeforeNATSStillHasThreeNodesHoldTheList(t *testing.T) {
	t.Parallel()
	cluster, err := testbed.StartCluster(t.TempDir())
	require.NoError(t, err)
	defer cluster.Close()
	var up atomic.Bool
	member, err := fleet.Join(t.Context(), rpc3.New(rpc3.Config{}), nil, fleet.Config{
		URL: cluster.URL(),
		Options: []nats.Option{
			nats.RetryOnFailedConnect(true),
			nats.SetCustomDialer(lateDialer{&up}),
			nats.CustomReconnectDelay(func(int) time.Duration {
				up.Store(true)
				return 100 * time.Millisecond
			}),
		},
	})
	require.NoError(t, err)
	defer member.Close()
	_, followers, err := cluster.Leader(t.Context(), "farcall-default")
	require.NoError(t, err)
	assert.Equal(t, 2, followers)
}

// A lateDialer fails until NATS counts as up.
type lateDialer struct{ up *atomic.Bool }

func (d lateDialer) Dial(network, addr string) (net.Conn, error) {
	if !d.up.Load() {
		return nil, errors.New("NATS has not started")
	}
	return net.Dial(network, addr)
}
