package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/fleet"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestAPoolFollowsAServicesServers(t *testing.T) {
	s := newScene(t, 2)
	s.add(peer.Config{}, func(cfg *fleet.Config) { cfg.Services = []string{"other"} })
	calls := rpc3.New(rpc3.Config{})
	member, err := fleet.Join(t.Context(), calls, nil, fleet.Config{URL: s.servers[0].URL()})
	require.NoError(t, err)
	defer member.Close()
	assert.Len(t, member.Servers(), 3)
	_, err = member.Resolve("none")(t.Context())
	assert.ErrorContains(t, err, `"none"`)

	dialler, err := peer.Client(calls, peer.Config{})
	require.NoError(t, err)
	defer dialler.Close()
	pool, err := rpc3.NewPool(calls, dialler, rpc3.PoolConfig{Resolve: member.Resolve("game"), ResolveInterval: 10 * time.Millisecond})
	require.NoError(t, err)
	defer pool.Close()
	answerers := func(want ...string) {
		s.await(func(c *assert.CollectT) {
			var ids []string
			for range 40 {
				ids = append(ids, invoke(t, pool.Target(), "ID"))
			}
			assert.ElementsMatch(c, want, slices.Compact(slices.Sorted(slices.Values(ids))))
		})
	}
	answerers(s.servers[0].ID(), s.servers[1].ID())
	added := s.add(peer.Config{}, nil)
	require.NoError(t, s.servers[1].Drain(t.Context()))
	answerers(s.servers[0].ID(), added.ID())
}

func TestASignalReachesAGroupsMembersOnAllServersInOrder(t *testing.T) {
	const count = 100
	s := newScene(t, 3)
	listen := func(rpc *rpc3.RPC) chan account {
		heard := make(chan account, 2*count)
		_, err := rpc.Slot("Said", func(a account) { heard <- a })
		require.NoError(t, err)
		return heard
	}
	var hearers []chan account
	for _, v := range s.servers {
		v.rpc.MustRegister("Enter", func(c *rpc3.Caller) (string, error) { return "", v.rpc.Group("guild *>").Add(c.Conn()) })
		member := s.clientOf(v, "")
		invoke(t, member.rpc.All(), "Enter")
		hearers = append(hearers, listen(member.rpc), listen(v.rpc))
	}
	outsider := s.clientOf(s.servers[1], "")
	overheard := listen(outsider.rpc)
	for i := range count {
		require.NoError(t, s.servers[0].Signal("guild *>", "Said", account{"ann", i}))
	}
	for _, heard := range hearers {
		for i := range count {
			require.Equal(t, account{"ann", i}, <-heard)
		}
	}
	invoke(t, outsider.rpc.All(), "ID")
	assert.Empty(t, overheard)

	type door struct{ netid.Object }
	assert.ErrorContains(t, s.servers[0].Signal("guild *>", "Said", new(door)), "argument 1: it refers to a networked object")
	assert.ErrorContains(t, s.servers[0].Signal("guild *>", "Said", 1, func() {}), "argument 2")
	assert.ErrorIs(t, s.servers[0].Signal("guild *>", "Said", make([]byte, 2<<20)), peer.ErrTooLarge)

	require.NoError(t, s.servers[0].Close()) // and NATS with it
	s.await(func(t *assert.CollectT) { assert.Contains(t, s.log.String(), "list is out of reach") })
	assert.ErrorContains(t, s.servers[1].Signal("guild *>", "Said", account{Name: "alone"}), "no other server")
	assert.Equal(t, "alone", (<-hearers[2]).Name)
	assert.Empty(t, hearers[0])
}

func TestAnOutageOfNATSNeverLeavesAPoolOnlySomeOfItsServers(t *testing.T) {
	t.Parallel()
	hub, err := fleet.Join(t.Context(), rpc3.New(rpc3.Config{}), nil, fleet.Config{})
	require.NoError(t, err)
	defer hub.Close()
	s := &scene{t: t}
	for range 2 {
		s.add(peer.Config{}, func(cfg *fleet.Config) { cfg.URL = hub.URL() })
		time.Sleep(300 * time.Millisecond) // so the servers' heartbeats, and their silences, are out of step
	}
	caller := s.servers[0]
	var kept []string // as by a pool
	resolve := func() {
		if addrs, err := caller.Resolve("game")(t.Context()); err == nil {
			kept = addrs
		}
	}
	s.await(func(c *assert.CollectT) {
		resolve()
		assert.Len(c, kept, 2)
	})
	require.NoError(t, hub.Close())
	s.await(func(c *assert.CollectT) {
		resolve()
		assert.Empty(c, caller.Servers())
	})
	assert.Len(t, kept, 2)
}
