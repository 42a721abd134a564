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

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const tick = time.Second / 60

var polled = rpc3.Config{Polled: true}

// A Clock holds the time of the server's latest tick, and bytes that change with it.
type Clock struct {
	netid.Object
	At    int64      `rep:""`
	Noise [12]uint64 `rep:""`
}

func (c *Clock) set() {
	c.At = time.Now().UnixNano()
	for i := range c.Noise {
		c.Noise[i] = uint64(c.At) * 0x9e3779b97f4a7c15 * uint64(2*i+1)
	}
}

// A game is a world of clocks at 60 Hz.
type game struct {
	t       testing.TB
	rpc     *rpc3.RPC
	world   *replica.World
	clocks  []*Clock
	players []player
}

type player struct {
	rpc   *rpc3.RPC
	world *replica.World
}

func newGame(t testing.TB, rpc *rpc3.RPC, clocks int) *game {
	world, err := replica.NewServer(rpc, replica.Config{})
	require.NoError(t, err)
	require.NoError(t, replica.Register[Clock](world, "Clock"))
	g := &game{t: t, rpc: rpc, world: world}
	for range clocks {
		g.clocks = append(g.clocks, &Clock{})
		_, err := world.Spawn(g.clocks[len(g.clocks)-1])
		require.NoError(t, err)
	}
	return g
}

func newPlayer(t testing.TB, rpc *rpc3.RPC) player {
	world, err := replica.NewClient(rpc, replica.Config{})
	require.NoError(t, err)
	require.NoError(t, replica.Register[Clock](world, "Clock"))
	return player{rpc, world}
}

// age polls, and returns the age of the freshest clock.
func (p player) age() time.Duration {
	p.rpc.Poll()
	var newest int64
	for c := range replica.All[Clock](p.world) {
		newest = max(newest, c.At)
	}
	return time.Since(time.Unix(0, newest))
}

func (g *game) join(s *scene, over peer.Carrier) *client {
	c := s.newClient(polled)
	g.players = append(g.players, newPlayer(g.t, c.rpc))
	require.NoError(g.t, c.dial(over))
	return c
}

func (g *game) step() error {
	for _, c := range g.clocks {
		c.set()
	}
	return g.world.Tick()
}

// play returns the age of what the players see, four times a tick, in ascending order.
func (g *game) play(d time.Duration) (ages []time.Duration) {
	for range d / tick {
		g.rpc.Poll()
		require.NoError(g.t, g.step())
		for range 4 {
			time.Sleep(tick / 4)
			for _, p := range g.players {
				ages = append(ages, p.age())
			}
		}
	}
	slices.Sort(ages)
	return ages
}

func p99(ages []time.Duration) time.Duration { return ages[len(ages)*99/100] }

func TestStateIsFreshOverWebRTCUnderLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{rpc: polled})
		g := newGame(t, s.rpc, 1)
		g.join(s, peer.WebRTC)
		s.network.SetLink(netsim.Link{Delay: delay, Loss: 0.05})
		g.play(time.Second)
		var mu sync.Mutex
		packets := map[bool]int{}
		s.network.SetTap(func(p netsim.Packet) bool {
			mu.Lock()
			defer mu.Unlock()
			packets[p.From.String() == serverAddr]++
			return true
		})
		const seconds = 20
		ages := g.play(seconds * time.Second)
		mu.Lock()
		defer mu.Unlock()
		t.Logf("p99 %v; packets a second: %d down, %d up", p99(ages), packets[true]/seconds, packets[false]/seconds)
		assert.LessOrEqual(t, p99(ages), 70*time.Millisecond)
		assert.Less(t, packets[true]+packets[false], 4*60*seconds, "SCTP's own packets make a storm")
		assert.InDelta(t, 0.05, s.server.Conns()[0].Stats().Loss, 0.04)
	})
}

func TestStateStaysFreshOnASlowLink(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		const rate = 50_000 // under a third of what changes
		s := newScene(t, setup{rpc: polled, rate: rate})
		g := newGame(t, s.rpc, 30)
		c := g.join(s, over)
		g.play(3 * time.Second)
		before := c.Stats().BytesReceived
		ages := g.play(15 * time.Second)
		used := float64(c.Stats().BytesReceived-before) / 15 / rate
		t.Logf("p99 %v, at %.0f%% of the link", p99(ages), 100*used)
		assert.Less(t, p99(ages), 200*time.Millisecond)
		assert.Greater(t, used, 0.7)
	})
}

func TestStateIsFreshSoonAfterAnOutage(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		s := newScene(t, setup{rpc: polled})
		g := newGame(t, s.rpc, 5)
		g.join(s, over)
		g.play(time.Second)
		s.cut(true)
		g.play(3 * time.Second)
		s.cut(false)
		g.play(400 * time.Millisecond)
		assert.Less(t, slices.Max(g.play(time.Second)), 70*time.Millisecond)
	})
}

func TestAnUnreliableMessageThatCannotLeaveIsDropped(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		s := newScene(t, setup{})
		c, conn := s.connect(over)
		var mu sync.Mutex
		arrived, receipts := 0, map[bool]int{}
		c.rpc.MustRegister("Move", func([]byte) {
			mu.Lock()
			defer mu.Unlock()
			arrived++
		})
		target := s.rpc.To(conn).Reliability(peer.Unreliable).Receipt(func(_ *peer.Conn, arrived bool) {
			mu.Lock()
			defer mu.Unlock()
			receipts[arrived]++
		})
		const count = 200
		send := func() {
			for range count {
				require.NoError(t, target.Call("Move", make([]byte, 1000)))
				time.Sleep(10 * time.Millisecond)
			}
			time.Sleep(time.Second)
		}
		send()
		s.cut(true)
		send()
		s.cut(false)
		time.Sleep(2 * time.Second)
		mu.Lock()
		defer mu.Unlock()
		assert.GreaterOrEqual(t, arrived, count)
		assert.Less(t, arrived, count+20, "only what was on its way when the outage began")
		assert.Equal(t, map[bool]int{true: arrived, false: 2*count - arrived}, receipts)
	})
}

var allCarriers = []peer.Carrier{peer.UDP, peer.WebRTC, peer.WebSocket}

func TestAllCarriersShareOneWorld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{rpc: polled})
		g := newGame(t, s.rpc, 3)
		for _, over := range allCarriers {
			g.join(s, over)
		}
		g.play(time.Second)
		assert.Less(t, slices.Max(g.play(time.Second)), delay+tick+time.Millisecond)
		assert.Len(t, slices.Collect(g.world.Clients()), len(allCarriers))
	})
}

func TestAllCarriersShareOneRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		host, err := room.NewHost(s.rpc, room.Config{})
		require.NoError(t, err)
		defer host.Close()
		require.NoError(t, host.Define("match", room.Kind{Rate: 60, Open: func(r *room.Room) (func() error, error) {
			return newGame(t, r.RPC(), 3).step, nil
		}}))
		var players []player
		for _, over := range allCarriers {
			c, _ := s.connect(over)
			players = append(players, newPlayer(t, rpc3.New(polled)))
			inside, err := room.Join(t.Context(), c.Conn, players[len(players)-1].rpc, room.Query{Kind: "match", Create: true})
			require.NoError(t, err)
			assert.Equal(t, over, inside.Carrier())
		}
		for range 60 {
			time.Sleep(tick)
			for _, p := range players {
				p.rpc.Poll()
			}
		}
		for _, p := range players {
			assert.Less(t, p.age(), delay+2*tick)
		}
		c, _ := s.connect(peer.UDP)
		rooms, err := room.List(t.Context(), c.Conn, room.Query{})
		require.NoError(t, err)
		require.Len(t, rooms, 1)
		assert.Equal(t, len(allCarriers), rooms[0].Clients)
	})
}
