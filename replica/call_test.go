package replica_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

type pawn struct {
	netid.Object
	HP int `rep:""`

	calls []string
}

const tooDear = errors.FirstApplicationCode

func (p *pawn) Say(text string, others ...*pawn) {
	text += fmt.Sprint(" at ", p.HP)
	for _, other := range others {
		if other == nil {
			text += " to nobody"
		} else {
			text += fmt.Sprint(" to ", other.HP)
		}
	}
	p.calls = append(p.calls, text)
}

func (p *pawn) Build(ctx context.Context, caller *rpc3.Caller, hp float32, hidden bool) (*pawn, error) {
	if hp > 100 {
		return nil, tooDear
	}
	w, built := replica.NodeOf(p).World(), &pawn{HP: int(hp)}
	p.HP--
	_, err := w.Spawn(built, replica.OwnedBy(w.Client(caller.Conn())), replica.RelevantTo(func(*replica.Client) bool { return !hidden }))
	return built, errors.Join(err, ctx.Err())
}

var pawnGame = only[pawn](
	replica.ServerCall("Up", (*pawn).Say, replica.Validate(func(_ *pawn, text string, _ ...*pawn) bool { return text != "cheat" })),
	replica.ServerCall("Hint", (*pawn).Say, replica.Unreliable()),
	replica.ServerCall("Build", (*pawn).Build),
	replica.ClientCall("Down", (*pawn).Say),
	replica.Multicast("All", (*pawn).Say),
	replica.Multicast("Spark", (*pawn).Say, replica.Unreliable()),
)

func (p *pawn) take() (calls []string) {
	calls, p.calls = p.calls, nil
	return calls
}

func TestACallRunsWhereItsKindSays(t *testing.T) {
	play(t, cleanLink, pawnGame, func(t *testing.T, r *rig) {
		owner, other, p := r.connect(), r.connect(), &pawn{}
		n := r.spawn(p, replica.OwnedBy(r.client(owner)))
		r.settle()
		ran := func(from *machine, name string) (where string) {
			require.NoError(t, from.Call(copyOf(from, p), name, "hi"))
			r.steps(3)
			for i, m := range []*machine{r.server, owner, other} {
				for range copyOf(m, p).take() {
					where += "SOX"[i : i+1]
				}
			}
			return where
		}
		s := r.server
		assert.Equal(t, []string{"S", "S", "S"}, []string{ran(owner, "Up"), ran(owner, "Hint"), ran(s, "Up")})
		assert.Equal(t, []string{"O", "O", "X"}, []string{ran(s, "Down"), ran(owner, "Down"), ran(other, "Down")})
		assert.Equal(t, []string{"SOX", "SOX", "O"}, []string{ran(s, "All"), ran(s, "Spark"), ran(owner, "All")})
		for _, c := range []*replica.Client{nil, s.Host()} {
			require.NoError(t, n.SetOwner(c))
			assert.Equal(t, "S", ran(s, "Down"))
		}
		assert.Empty(t, append(s.errors, owner.errors...))
	})
}

func TestOnlyTheOwnerMayMakeAServerCall(t *testing.T) {
	play(t, cleanLink, pawnGame, func(t *testing.T, r *rig) {
		owner, other, p := r.connect(), r.connect(), &pawn{}
		r.spawn(p, replica.OwnedBy(r.client(owner)))
		require.NoError(t, r.server.rpc.RegisterMethod("Say", (*pawn).Say))
		r.server.rpc.MustRegister("Take", func(*pawn) {}, rpc3.AllowDeref())
		r.settle()
		require.ErrorIs(t, other.Call(copyOf(other, p), "Up", "hi"), errors.Forbidden)

		raw := other.rpc.To(other.conn)
		require.NoError(t, raw.OnID(p.NetworkID()).Call("replica.T.Up", "hi"))
		require.NoError(t, raw.OnID(p.NetworkID()).Call("Say", "hi"))
		require.NoError(t, raw.Call("replica.T.All", copyOf(other, p), "hi"))
		require.ErrorIs(t, raw.Call("Take", rpc3.Deref(copyOf(other, p))), errors.Forbidden)
		r.steps(5)
		require.Len(t, other.errors, 3)
		assert.ErrorIs(t, other.errors[0], errors.Forbidden)
		assert.ErrorIs(t, other.errors[1], errors.Forbidden)
		assert.ErrorIs(t, other.errors[2], errors.FunctionNotRegistered)
		assert.Empty(t, append(p.take(), copyOf(owner, p).take()...))
		assert.Contains(t, r.server.logged(), "unwanted server call")
	})
}

func TestAFailedValidationDisconnectsTheSender(t *testing.T) {
	play(t, cleanLink, pawnGame, func(t *testing.T, r *rig) {
		m, p := r.connect(), &pawn{}
		r.spawn(p, replica.OwnedBy(r.client(m)))
		r.settle()
		require.ErrorIs(t, r.server.Call(p, "Up", "cheat"), errors.Forbidden)
		for _, text := range []string{"fair", "cheat", "later"} {
			require.NoError(t, m.Call(copyOf(m, p), "Up", text))
		}
		assert.ErrorContains(t, r.refusal(m), "replica: T.Up failed validation")
		assert.Equal(t, []string{"fair at 0"}, p.take())
	})
}

func TestABadCallFailsWhereItIsMade(t *testing.T) {
	w, p := offline(t), &pawn{}
	pawnGame(w)
	assert.ErrorIs(t, w.Call(p, "All", "hi"), errors.ObjectDoesNotExist)
	assert.ErrorIs(t, w.Call(nil, "All", "hi"), errors.ObjectDoesNotExist)
	_, err := w.Spawn(p)
	require.NoError(t, err)
	assert.ErrorIs(t, w.Call(p, "None"), errors.FunctionNotRegistered)
	assert.ErrorIs(t, w.Call(p, "All"), errors.BadArguments)
	assert.ErrorIs(t, w.Call(p, "All", 1), errors.BadArguments)
	assert.ErrorIs(t, w.Call(p, "Build", 1, true, 2), errors.BadArguments)
	assert.ErrorContains(t, w.Call(p, "All", make(chan int)), "argument 1")
	assert.ErrorIs(t, w.Call(p, "Build", 101, false), tooDear)
	assert.Empty(t, p.take())
}

func TestAResultComesWithTheStateThatItNeeds(t *testing.T) {
	play(t, lossyLink, pawnGame, func(t *testing.T, r *rig) {
		m, p := r.connect(), &pawn{}
		r.spawn(p, replica.OwnedBy(r.client(m)))
		r.settle()
		build := func(from *machine, hp int, hidden bool) (outcome string) {
			require.NoError(t, replica.Invoke(t.Context(), from.World, copyOf(from, p), "Build", func(built *pawn, err error) {
				if outcome = fmt.Sprint(errors.Is(err, tooDear), copyOf(from, p).HP); built != nil {
					outcome += fmt.Sprint(" ", built.HP, replica.NodeOf(built).Owner() == from.Local())
				}
			}, hp, hidden))
			r.until(func() bool { return outcome != "" })
			return outcome
		}
		for i := 1; i <= 10; i++ {
			assert.Equal(t, fmt.Sprintf("false -%d %d true", i, i), build(m, i, false))
		}
		assert.Equal(t, "false -11", build(m, 1, true))
		assert.Equal(t, "true -11", build(m, 101, false))
		assert.Equal(t, "false -12 5 true", build(r.server, 5, false), "a listen server runs the same code")

		done := false
		require.NoError(t, replica.Invoke(t.Context(), m.World, copyOf(m, p), "Up", func(_ struct{}, err error) { done = err == nil }, "hi"))
		r.until(func() bool { return done })
	})
}

func TestACallFindsItsNodesSpawnedAndWrittenAndPrecedesTheirDespawn(t *testing.T) {
	play(t, lossyLink, pawnGame, func(t *testing.T, r *rig) {
		var calls []string
		m := r.connectWith(only[pawn](
			replica.ServerCall("Up", (*pawn).Say), replica.ServerCall("Hint", (*pawn).Say), replica.ServerCall("Build", (*pawn).Build),
			replica.ClientCall("Down", (*pawn).Say), replica.Multicast("Spark", (*pawn).Say),
			replica.Multicast("All", func(p *pawn, text string, others ...*pawn) {
				p.Say(text, others...)
				calls = append(calls, p.take()...)
			})))
		r.settle()
		p, friend, spy := &pawn{HP: 1}, &pawn{HP: 2}, &pawn{HP: 3}
		n := r.spawn(p)
		r.spawn(friend)
		r.spawn(spy, replica.OwnerOnly())
		require.NoError(t, r.server.Call(p, "All", "one", friend, spy))
		p.HP, friend.HP = 4, 5
		require.NoError(t, r.server.Call(p, "All", "two", friend))
		n.Despawn()
		r.converge()
		assert.Equal(t, []string{"one at 1 to 2 to nobody", "two at 4 to 5"}, calls)

		heard, id := m.takeHeard(), func(p *pawn) []byte { return binary.BigEndian.AppendUint64(nil, uint64(p.NetworkID())) }
		assert.True(t, mentions(heard, id(friend)))
		assert.False(t, mentions(heard, id(spy)))
	})
}

func TestAMulticastIsNeverMadeUpLater(t *testing.T) {
	play(t, cleanLink, pawnGame, func(t *testing.T, r *rig) {
		p, shown := &pawn{}, true
		r.spawn(p, replica.RelevantTo(func(*replica.Client) bool { return shown }))
		m := r.join()
		old := copyOf(m, p)
		shown = false
		require.NoError(t, r.server.Call(p, "All", "hidden"))
		shown = true
		require.NoError(t, r.server.Call(p, "Spark", "just shown"))
		late := r.join()
		assert.Empty(t, append(old.take(), copyOf(late, p).take()...))
		assert.Equal(t, []string{"just shown at 0"}, copyOf(m, p).take())
	})
}

func TestBroadcastReachesEveryClient(t *testing.T) {
	play(t, lossyLink, pawnGame, func(t *testing.T, r *rig) {
		got := map[*machine]bool{}
		for range 2 {
			m := r.connect()
			m.rpc.MustRegister("Won", func(winner *pawn) { got[m] = winner != nil })
		}
		r.settle()
		p := &pawn{}
		r.spawn(p, replica.OwnedBy(r.client(r.clients[0])), replica.OwnerOnly())
		require.NoError(t, r.server.Broadcast("Won", p))
		r.until(func() bool { return len(got) == 2 })
		assert.Equal(t, map[*machine]bool{r.clients[0]: true, r.clients[1]: false}, got)
		assert.ErrorIs(t, r.clients[0].Broadcast("Won", nil), errors.Forbidden)
	})
}

func TestAGameCanStartInAnyOnConnectListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, p := newRig(t, 1, lossyLink, pawnGame), &pawn{HP: 9}
		r.server.rpc.OnConnect(func(conn *peer.Conn) {
			n := r.spawn(p)
			require.NoError(t, n.SetOwner(r.server.Client(conn)))
			require.NoError(t, r.server.Call(p, "Down", "welcome"))
		})
		r.serve(replica.Config{})
		m := r.join()
		assert.Equal(t, []string{"welcome at 9"}, copyOf(m, p).take())
	})
}

func TestWorldsMayBeMadeAfterTheConnection(t *testing.T) {
	for _, serverFirst := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 1, netsim.Link{}, pawnGame)
			m, p := r.dial(r.machine()), &pawn{}
			makers := []func(){func() { r.equip(m, replica.NewClient, replica.Config{}, pawnGame) }, func() { r.serve(replica.Config{}) }}
			if serverFirst {
				makers[0], makers[1] = makers[1], makers[0]
			}
			for _, makeWorld := range makers {
				r.steps(5)
				makeWorld()
			}
			r.spawn(p)
			r.converge()
			assert.NotNil(t, copyOf(m, p))
		})
	}
}
