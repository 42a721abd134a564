package replica_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
)

// This file has the random things that the simulation's server, clients and network do.

// do runs one of the actions, picked at random.
func (s *simulation) do(actions ...func()) { actions[s.rand.IntN(len(actions))]() }

func edit[K comparable, V any](s *simulation, m *map[K]V, key K, value V) {
	switch n := s.rand.IntN(12); {
	case n == 0:
		*m = nil
	case n < 4:
		delete(*m, key)
	case *m == nil:
		*m = map[K]V{key: value}
	default:
		(*m)[key] = value
	}
}

func splice[T any](s *simulation, list *[]T, value T) {
	switch n, i := s.rand.IntN(12), s.rand.IntN(len(*list)+1); {
	case n == 0:
		*list = nil
	case n == 1:
		*list = (*list)[:i]
	case n < 7 && i < len(*list):
		(*list)[i] = value
	default:
		*list = slices.Insert(*list, i, value)
	}
}

func (s *simulation) write(f *fact) {
	a := f.actor
	s.do(
		func() { a.Stamp++ },
		func() { a.Pulse++ },
		func() {
			parts, i := []*int{&a.A, &a.B, &a.C}, s.rand.IntN(3)
			*parts[i]++
			*parts[(i+1)%3]--
		},
		func() { a.Pos = *s.pickPoint() },
		func() { a.Public, a.Own = s.secret(f, "Public"), s.secret(f, "Own") },
		func() { a.Others, a.Steering = s.secret(f, "Others"), s.secret(f, "Steering") },
		func() { a.Team, a.Sticky = s.secret(f, "Team"), s.secret(f, "Sticky") },
		func() { edit(s, &a.OwnedTable, s.secret(f, "OwnedTable"), 1) },
		func() { splice(s, &a.List, s.next()) },
		func() { edit(s, &a.Table, s.rand.IntN(5), fmt.Sprint(s.next())) },
		func() { s.churn(a) },
		func() { a.Ref = s.pickRef() },
		func() { splice(s, &a.Refs, s.pickRef()) },
		func() { edit(s, &a.ByRef, s.pick().actor, s.next()) },
		func() { edit(s, &a.Vault.Secrets, s.secret(f, "Vault"), 1) },
		func() { s.endow(f) },
		func() { s.pack(&a.Kit) },
		func() { s.pack(&a.Kit); s.pack(&a.Kit) },
		func() {
			if f.armour != nil {
				s.forge(f.armour)
				s.forge(f.armour)
			}
		},
		func() { s.forge(s.anvil) },
	)
}

func (s *simulation) pack(k *kit) {
	s.do(
		func() { splice(s, &k.Counts, s.next()); k.Total = k.sum() },
		func() { k.Holder = s.pickRef() },
		func() { splice(s, &k.Pouch.Refs, s.pickRef()) },
		func() { edit(s, &k.Pouch.ByRef, s.pick().actor, s.next()) },
		func() {
			edit(s, &k.Pouch.Groups, []string{"a", "b"}[s.rand.IntN(2)], []*actor{s.pickRef(), s.pickRef()})
		},
	)
}

// churn makes the changes that are too large for a packet, or for a map to remember.
func (s *simulation) churn(a *actor) {
	switch s.rand.IntN(8) {
	case 0:
		a.Blob = slices.Repeat([]byte{byte(s.next())}, s.rand.IntN(2500))
	case 1:
		a.Table = map[int]string{}
		for range 140 {
			a.Table[s.next()] = ""
		}
	default:
		maps.DeleteFunc(a.Table, func(key int, _ string) bool { return key > 5 })
		splice(s, &a.Blob, byte(s.next()))
	}
}

// command makes a reliable call, and notes who must get it.
func (s *simulation) command(f *fact, name string) {
	arg := s.pick()
	f.actor.Stamp++
	arg.actor.Stamp++
	number := s.next()
	for _, p := range s.players {
		if p.session != nil && !p.joined && p.build != serversBuild {
			s.uncertain[[2]uint64{uint64(number), p.session.ID()}] = true
		} else if p.session != nil && f.relevant(p) && (name == "ObeyAll" || f.node.Owner() == p.session) {
			o := order{Number: number, Stamp: f.actor.Stamp}
			if arg.relevant(p) && arg.node.Kind() == replica.RunTimeNode {
				o.ArgSerial, o.ArgStamp = arg.actor.Serial, arg.actor.Stamp
			}
			s.ordered[p.session.ID()] = append(s.ordered[p.session.ID()], o)
		}
	}
	s.entitle()
	require.NoError(s.t, s.server.Call(f.actor, name, number, f.actor.Stamp, arg.actor, arg.actor.Stamp))
}

func (s *simulation) flash(f *fact) {
	number, arg := s.next(), s.pickRef()
	for _, p := range s.players {
		if p.session != nil && f.relevant(p) {
			s.flashes[[2]uint64{uint64(number), p.session.ID()}] = true
		}
	}
	s.entitle()
	require.NoError(s.t, s.server.Call(f.actor, "Flash", number, arg))
}

func (s *simulation) restructure(f *fact) {
	s.do(
		func() { s.spawnActor() },
		func() { s.spawnActor(replica.ChildOf(f.node)) },
		func() { s.spawnActor(replica.OwnedBy(s.pickPlayer().session)) },
		func() { s.despawn(f) },
		func() { s.despawn(f) },
		func() { s.handOver(f) },
		func() { require.NoError(s.t, f.node.SetOwner(s.pickPlayer().session)) },
		func() { require.NoError(s.t, f.node.SetParent(nil)) },
		func() {
			if err := f.node.SetParent(s.pick().node); err != nil {
				require.ErrorContains(s.t, err, "cycle")
			}
		},
		func() {
			f.hiddenFor = s.rand.UintN(8)
			f.node.SetRelevance(func(c *replica.Client) bool { return f.hiddenFor>>s.playerAt(c.Conn()).index&1 == 0 })
		},
		func() { f.hiddenFor &= s.rand.UintN(8) },
		func() { f.team ^= 1 },
		func() { f.pos = s.pickPoint(); f.node.MoveTo(f.pos.X, f.pos.Y) },
		func() {
			if p := s.pickPlayer(); p.session != nil {
				p.view = s.pickPoint()
				s.views[p.session] = p.view
				p.session.SetView(p.view.X, p.view.Y, viewRadius)
			}
		},
		func() { f.dormant = s.rand.IntN(2) == 0; f.node.SetDormant(f.dormant) },
		func() {
			f.paced = true
			f.node.SetInterval(70 * time.Millisecond)
			f.node.SetPriority(4 * s.rand.Float64())
		},
		func() { s.do(func() { s.flood(f) }, func() {}, func() {}) },
		func() { require.NoError(s.t, s.server.Resend(f.actor, []string{"List", "Kit"}[s.rand.IntN(2)])) },
	)
}

// handOver replaces a node's secrets and shows it to others. It may then have clients told before the Tick.
func (s *simulation) handOver(f *fact) {
	a := f.actor
	a.Public, a.Own, a.Team = s.secret(f, "Public"), s.secret(f, "Own"), s.secret(f, "Team")
	f.team, f.hiddenFor = f.team^1, 0
	require.NoError(s.t, f.node.SetOwner(s.pickPlayer().session))
	s.do(func() {}, func() { s.despawn(s.pick()) }, func() { s.command(s.pick(), "ObeyAll") })
}

// flood makes a backlog of calls, and then a change that is too large for an update.
func (s *simulation) flood(f *fact) {
	s.entitle()
	require.NoError(s.t, s.server.Broadcast("Ballast", make([]byte, 12<<10)))
	f.actor.Blob = slices.Repeat([]byte{byte(s.next())}, 1500)
}

func (s *simulation) despawn(f *fact) {
	s.entitle()
	f.node.Despawn()
}

func (s *simulation) join(p *player) {
	s.dialing[p] = true
	go func() {
		conn, err := s.dialContext(s.t.Context(), p.machine)
		s.dialled <- func() {
			require.NoError(s.t, err)
			p.conn, s.dialing[p] = conn, false
		}
	}()
}

func (p *player) connected() bool { return p.conn != nil && p.conn.Context().Err() == nil }

// meddle has a client do something.
func (s *simulation) meddle(p *player) {
	actors := slices.Collect(replica.All[actor](p.World))
	if len(actors) == 0 || !p.connected() || p.Local().Conn() != p.conn {
		return
	}
	a, id := actors[s.rand.IntN(len(actors))], p.Local().ID()
	s.do(
		func() { clear(a.List) },
		func() { require.NoError(s.t, p.rpc.To(p.conn).On(a).Call("replica.Actor.Act", id)) },
		func() {
			err := replica.Invoke(context.Background(), p.World, a, "Act", func(*actor, error) { s.requests-- }, id)
			if replica.NodeOf(a).Owner() == p.Local() {
				require.NoError(s.t, err)
				s.requests++
			} else {
				require.ErrorIs(s.t, err, errors.Forbidden)
			}
		},
	)
}

func (s *simulation) disturb() {
	switch p, n := s.pickPlayer(), s.rand.IntN(60); {
	case n == 0 && p.connected():
		require.NoError(s.t, p.conn.Close())
	case n < 4 && !p.connected() && !s.dialing[p] && p.session == nil:
		s.join(p)
	case n == 4:
		s.net.Partition(p.host, netsim.Any)
	case n < 16:
		s.net.Heal(p.host, netsim.Any)
	case n < 18 && p.connected() && p.joined:
		s.interrupt(p)
	}
}
