package replica_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
)

const linger = 10 * time.Second

type avatar struct {
	netid.Object
	HP     int `rep:"notify=OnHP"`
	Ammo   int `rep:"owner"`
	events []string
}

func (a *avatar) OnHP(old int)                  { a.events = append(a.events, fmt.Sprint(old, " to ", a.HP)) }
func (a *avatar) NodeSpawned(*replica.Node)     { a.events = append(a.events, "spawned") }
func (a *avatar) NodeDestroyed(n *replica.Node) { a.events = append(a.events, n.Ending().String()) }

// A lingering is a game whose server keeps places, and spawns an avatar for each player.
type lingering struct {
	*rig
	presence map[*replica.World][]string
	door     *avatar // the server's load-time node
	left     error   // the latest cause that the server's OnLeave heard
}

func playLingering(t *testing.T, test func(*testing.T, *lingering)) {
	synctest.Test(t, func(t *testing.T) {
		g := &lingering{presence: map[*replica.World][]string{}}
		g.rig = &rig{t: t, net: netsim.New(1, cleanLink), setUp: g.setUpWorld, tune: func(cfg *peer.Config) {
			cfg.Timeout = 2 * time.Second
			cfg.Admit = func(_ context.Context, a peer.Applicant) (any, error) {
				return map[string]any{"ada": "ada", "bob": "bob", "slice": []int{1}, "nil": (*int)(nil)}[a.Credentials], nil
			}
		}}
		g.server = g.machine()
		g.serve(replica.Config{Linger: linger, MaxAway: 4})
		g.door = first[avatar](g.server)
		g.server.OnJoin(func(c *replica.Client) {
			a := &avatar{HP: 100, Ammo: 5}
			c.SetValue(a)
			g.spawn(a, replica.OwnedBy(c))
		})
		g.server.OnLeave(func(c *replica.Client, cause error) {
			g.left = cause
			assert.NotNil(t, replica.NodeOf(c.Value().(*avatar)), "it still has its nodes")
		})
		test(t, g)
	})
}

func (g *lingering) setUpWorld(w *replica.World) {
	only[avatar](replica.ServerCall("Jump", func(*avatar) {}))(w)
	must(w.Load(func() error { _, err := w.Spawn(&avatar{}); return err }))
	note := func(event string) func(*replica.Client) {
		return func(*replica.Client) { g.presence[w] = append(g.presence[w], event) }
	}
	w.OnJoin(note("join"))
	w.OnAway(note("away"))
	w.OnReturn(note("return"))
	w.OnLeave(func(c *replica.Client, _ error) { note("leave")(c) })
}

// enter starts a client process with the credentials, and lets it catch up.
func (g *lingering) enter(name string) *machine {
	m := g.equip(g.machine(), replica.NewClient, replica.Config{Linger: linger}, g.setUp)
	m.name = name
	g.dial(m)
	g.settle()
	return m
}

// cutOff steps until both ends have lost m's connection.
func (g *lingering) cutOff(m *machine) {
	g.net.Partition(m.host, netsim.Any)
	require.ErrorIs(g.t, g.refusal(m), peer.ErrTimeout)
	g.net.Heal(m.host, netsim.Any)
}

func TestAClientComesBackToItsPlaceAndItsObjects(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		m := g.enter("")
		c := g.client(m)
		hero, doomed, near, lent := c.Value().(*avatar), &avatar{}, &avatar{}, &avatar{Ammo: 9}
		c.SetView(0, 0, 10)
		g.spawn(doomed)
		g.spawn(near, replica.At(1, 1))
		g.spawn(lent, replica.OwnedBy(c))
		g.door.HP = 1
		g.converge()
		myHero, myDoomed, myNear, myLent, myDoor := copyOf(m, hero), copyOf(m, doomed), copyOf(m, near), copyOf(m, lent), copyOf(m, g.door)

		g.cutOff(m)
		assert.True(t, c.Away() && m.Local().Away())
		assert.Equal(t, []*replica.Client{c}, slices.Collect(g.server.Clients()))
		require.ErrorIs(t, m.Call(myHero, "Jump"), peer.ErrClosed)
		hero.HP = 50
		replica.NodeOf(doomed).Despawn()
		require.NoError(t, replica.NodeOf(lent).SetOwner(nil))
		g.spawn(&avatar{})

		g.dial(m)
		g.converge()
		assert.Same(t, c, g.client(m))
		assert.False(t, c.Away() || m.Local().Away())
		assert.Equal(t, []*replica.Client{c}, slices.Collect(g.server.Clients()))
		assert.Equal(t, []string{"join", "away", "return"}, g.presence[g.server.World])
		assert.Equal(t, []string{"join", "away", "return"}, g.presence[m.World])
		assert.Equal(t, []string{"0 to 100", "spawned", "100 to 50"}, myHero.events)
		assert.Equal(t, []string{"spawned", "removed"}, myDoomed.events)
		assert.Equal(t, []string{"spawned"}, myNear.events, "the view is kept")
		assert.Equal(t, []string{"spawned", "0 to 1"}, myDoor.events, "it does not go back to how it was loaded")
		assert.Zero(t, myLent.Ammo)
		require.NoError(t, m.Call(myHero, "Jump"))

		g.steps(int(2 * linger / frame))
		assert.Len(t, g.presence[g.server.World], 3, "the old deadline does not count")
	})
}

func TestAPlaceIsKeptOnlyForLinger(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		m := g.enter("ada")
		c := g.client(m)
		mine := copyOf(m, c.Value().(*avatar))
		g.cutOff(m)
		start := time.Now()
		g.until(func() bool { return !c.Away() && !m.Local().Away() })
		assert.InDelta(t, linger, time.Since(start), float64(frame*5))
		require.ErrorIs(t, g.left, peer.ErrTimeout)
		assert.Nil(t, replica.NodeOf(c.Value().(*avatar)))
		assert.Contains(t, mine.events, "lost its server")

		g.dial(m)
		g.converge()
		assert.NotSame(t, c, g.client(m))
		assert.Equal(t, []string{"join", "away", "leave", "join"}, g.presence[g.server.World])
		assert.Equal(t, []string{"join", "away", "leave", "join"}, g.presence[m.World])
	})
}

func TestACleanCloseNeverLingers(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		leaves, kicked := g.enter("ada"), g.enter("bob")
		require.NoError(t, leaves.conn.Close())
		require.NoError(t, kicked.remote.Close())
		g.steps(5)
		assert.Equal(t, []string{"join", "join", "leave", "leave"}, g.presence[g.server.World])
		assert.Equal(t, []string{"join", "leave"}, g.presence[leaves.World])
		assert.Equal(t, []string{"join", "leave"}, g.presence[kicked.World])
	})
}

func TestARestartedClientTakesItsPlaceByIdentity(t *testing.T) {
	for _, noticed := range []bool{true, false} {
		playLingering(t, func(t *testing.T, g *lingering) {
			before := g.enter("ada")
			c := g.client(before)
			if noticed {
				g.cutOff(before)
			}
			after := g.enter("ada")
			assert.Same(t, c, g.client(after))
			assert.Equal(t, replica.AutonomousProxy, replica.NodeOf(copyOf(after, c.Value().(*avatar))).Role())
			assert.Equal(t, []string{"join", "away", "return"}, g.presence[g.server.World])
			assert.Equal(t, []string{"join"}, g.presence[after.World])
			if !noticed {
				require.ErrorIs(t, g.refusal(before), peer.ErrReplaced)
				assert.Equal(t, []string{"join", "leave"}, g.presence[before.World])
			}
		})
	}
}

func TestATokenTakesAPlaceThatTheServerStillBelievesIn(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		m := g.enter("")
		c, old := g.client(m), m.remote
		g.net.Partition(m.host, netsim.Any)
		m.conn.Abort(peer.ErrTimeout)
		g.steps(int(time.Second / frame)) // its goodbye is lost
		g.net.Heal(m.host, netsim.Any)
		require.NoError(t, old.Context().Err())
		g.dial(m)
		g.converge()
		assert.Same(t, c, g.client(m))
		assert.Equal(t, []string{"join", "away", "return"}, g.presence[m.World])
	})
}

func TestNobodyElseTakesAPlace(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		var away []*replica.Client
		for _, name := range []string{"ada", "", "slice", "nil"} {
			m := g.enter(name)
			away = append(away, g.client(m))
			g.net.Partition(m.host, netsim.Any)
			g.clients = nil
		}
		g.steps(int(3 * time.Second / frame))
		for _, name := range []string{"bob", "", "slice", "nil"} {
			g.enter(name)
		}
		observer := g.equip(g.machine(), replica.NewObserver, replica.Config{}, nil)
		outdated := g.equip(g.machine(), replica.NewClient, replica.Config{}, oldGame)
		observer.name, outdated.name = "ada", "ada"
		g.dial(observer)
		require.ErrorIs(t, g.refusal(g.dial(outdated)), peer.ErrWrongVersion)
		for i, c := range away {
			assert.True(t, c.Away(), "client %d", i)
		}
		assert.NotContains(t, g.presence[g.server.World], "return")
	})
}

func TestAnotherServerGetsNeitherTheTokenNorTheObjects(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		m := g.enter("")
		mine := copyOf(m, g.client(m).Value().(*avatar))
		require.True(t, mentions(m.takeHeard(), []byte("token")))
		g.cutOff(m)
		g.server = g.equip(g.machine(), replica.NewServer, replica.Config{}, g.setUp)
		var err error
		m.conn, err = m.peer.Dial(t.Context(), g.server.peer.DialAddr())
		require.NoError(t, err)
		g.converge()
		assert.False(t, mentions(g.server.takeHeard(), []byte("token")))
		assert.Contains(t, mine.events, "lost its server")
		assert.Equal(t, []string{"join", "away", "leave", "join"}, g.presence[m.World])
	})
}

func TestPastMaxAwayTheLongestAwayLeaves(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		var clients []*replica.Client
		for range 5 {
			m := g.enter("")
			clients = append(clients, g.client(m))
			m.remote.Abort(peer.ErrTimeout)
			g.steps(2)
		}
		assert.ElementsMatch(t, clients[1:], slices.Collect(g.server.Clients()))
	})
}

func TestAnEvictedClientLeavesForGood(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		ada, bob := g.enter("ada"), g.enter("bob")
		present, away := g.client(ada), g.client(bob)
		g.cutOff(bob)
		g.presence = map[*replica.World][]string{}

		for _, c := range []*replica.Client{present, away, away, g.server.Host(), ada.Local(), nil} {
			c.Evict()
		}
		require.ErrorIs(t, g.refusal(ada), peer.ErrClosedByRemote)
		assert.Equal(t, []string{"leave", "leave"}, g.presence[g.server.World])
		assert.Empty(t, slices.Collect(g.server.Clients()))
		assert.Equal(t, []*avatar{g.door}, slices.Collect(replica.All[avatar](g.server.World)))
		assert.NotSame(t, away, g.client(g.enter("bob")))
	})
}

// A game that keeps no places in its lobby evicts whoever goes away there.
func TestAClientMayBeEvictedWhileItIsBeingReplaced(t *testing.T) {
	playLingering(t, func(t *testing.T, g *lingering) {
		old := g.client(g.enter("ada"))
		g.server.OnAway((*replica.Client).Evict)
		again := g.enter("ada")
		assert.NotSame(t, old, g.client(again))
		assert.Equal(t, []*replica.Client{g.client(again)}, slices.Collect(g.server.Clients()))
		assert.Equal(t, []string{"join", "away", "join", "leave"}, g.presence[g.server.World])
		assert.Nil(t, replica.NodeOf(old.Value().(*avatar)))
	})
}

func TestAClientMayBeEvictedAtAnyStage(t *testing.T) {
	evict := (*replica.Client).Evict
	stages := map[string]struct {
		listen func(server *machine)
		heard  []string
	}{
		"OnConnect": {func(s *machine) { s.rpc.OnConnect(func(conn *peer.Conn) { s.Client(conn).Evict() }) }, nil},
		"OnReturn":  {func(s *machine) { s.OnReturn(evict) }, []string{"away", "return", "leave"}},
		"OnSynced":  {func(s *machine) { s.OnSynced(evict) }, []string{"away", "return", "leave"}},
		"everybody in OnAway": {func(s *machine) {
			s.OnAway(func(*replica.Client) {
				for c := range s.Clients() {
					c.Evict()
				}
			})
		}, []string{"away", "leave"}},
		"the newcomer in OnAway": {func(s *machine) {
			s.OnAway(func(*replica.Client) {
				conns := s.rpc.Conns()
				s.Client(conns[len(conns)-1]).Evict()
			})
		}, []string{"away"}},
	}
	for name, stage := range stages {
		t.Run(name, func(t *testing.T) {
			playLingering(t, func(t *testing.T, g *lingering) {
				g.enter("ada")
				clear(g.presence)
				stage.listen(g.server)
				again := g.equip(g.machine(), replica.NewClient, replica.Config{}, g.setUp)
				again.name = "ada"
				require.ErrorIs(t, g.refusal(g.dial(again)), peer.ErrClosedByRemote)
				assert.Equal(t, stage.heard, g.presence[g.server.World])
				g.enter("bob")
			})
		})
	}
}
