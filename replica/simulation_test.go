package replica_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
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

const defaultSeeds = 25

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds TestSimulation runs")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

// TestSimulation plays a random game on a bad network, and checks replication's
// contracts against a model as it goes and once it has settled.
func TestSimulation(t *testing.T) {
	var secrets, ids, orders, events, rests, returns, mixed int
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		ok := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSimulation(t, seed)
				s.run()
				secrets, ids, orders = secrets+s.secretsSeen, ids+s.idsSeen, orders+s.ordersSeen
				events, rests = events+s.eventsSeen, rests+s.restsSeen
				returns, mixed = returns+s.returnsSeen, mixed+s.mixedSeen
			})
		})
		if !ok {
			t.Fatalf("to run it again: go test ./replica -run Simulation -seed %d -seeds 1", seed)
		}
	}
	t.Logf("checked %d secrets, %d IDs, %d ordered calls, %d ordered events and %d objects at rest", secrets, ids, orders, events, rests)
	t.Logf("checked %d returns, and %d objects on clients of another build", returns, mixed)
	if *seeds >= defaultSeeds { // one game need not have everything in it
		assert.Positive(t, min(secrets, ids, orders, events, rests, returns, mixed), "a check found nothing to look at")
	}
}

func simulationOf(w *replica.World) *simulation { return w.Value().(*simulation) }

type simulation struct {
	*rig
	rand    *rand.Rand
	link    netsim.Link
	players []*player
	facts   []*fact
	counter int
	dialled chan func()
	dialing map[*player]bool

	ordered, obeyed map[uint64][]order // by client ID
	flashes         map[[2]uint64]bool // by number and client ID
	uncertain       map[[2]uint64]bool // likewise: calls that were made before a client's other build was known
	views           map[*replica.Client]*vec
	anvil           *armour // a load-time node
	requests        int
	happenings      map[*replica.World][]happening

	secretsSeen, idsSeen, ordersSeen, eventsSeen, restsSeen, returnsSeen, mixedSeen int
}

func (s *simulation) check(ok bool, format string, args ...any) {
	if !ok {
		s.t.Errorf(format, args...)
	}
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		rand: rand.New(rand.NewPCG(seed, 0)), dialled: make(chan func(), 8), dialing: map[*player]bool{},
		ordered: map[uint64][]order{}, obeyed: map[uint64][]order{}, flashes: map[[2]uint64]bool{},
		happenings: map[*replica.World][]happening{},
		uncertain:  map[[2]uint64]bool{}, views: map[*replica.Client]*vec{},
	}
	s.link = netsim.Link{
		Delay: time.Duration(1+s.rand.IntN(40)) * time.Millisecond, Jitter: time.Duration(s.rand.IntN(20)) * time.Millisecond,
		Loss: 0.1 * float64(s.rand.IntN(4)), Duplicate: 0.2 * s.rand.Float64(), Reorder: 0.4 * s.rand.Float64(),
	}
	s.rig = newRig(t, seed, cleanLink, s.setUp(serversBuild))
	budget := []int{0, 0, 100, 1000}[s.rand.IntN(4)]
	s.serve(replica.Config{Budget: budget, CellSize: 8, Hysteresis: -1, Linger: s.pickLinger()})
	for i := range 3 {
		b := []build{serversBuild, serversBuild, olderBuild, otherBuild}[s.rand.IntN(4)]
		m := s.equip(s.machine(), replica.NewClient, replica.Config{Linger: s.pickLinger()}, s.setUp(b))
		m.rpc.MustRegister("Ballast", func([]byte) {})
		old := s.rand.IntN(4) == 0
		if old {
			m.SpeakVersion1()
			b = olderBuild // as it leaves out all that is optional
		}
		s.players = append(s.players, &player{machine: m, index: i, old: old, build: b, ids: map[netid.ID]bool{}, secrets: map[string]bool{}})
		s.clients = append(s.clients, m)
	}
	s.server.rpc.OnConnect(func(conn *peer.Conn) {
		p := s.playerAt(conn)
		p.remote, p.session, p.view, p.joined = conn, s.server.Client(conn), nil, false
		f := s.spawnActor(replica.OwnedBy(p.session))
		s.command(f, "Obey")
	})
	s.server.rpc.OnDisconnect(func(conn *peer.Conn, _ error) {
		if p := s.playerAt(conn); p.remote == conn {
			p.session = nil
		}
	})
	s.server.OnJoin(s.onJoin)
	s.server.OnReturn(s.onReturn)
	s.join(s.players[0])
	s.join(s.players[1])
	return s
}

func (s *simulation) playerAt(conn *peer.Conn) *player {
	return s.players[conn.RemoteAddr().(*net.UDPAddr).IP.To4()[3]-2]
}

func (s *simulation) setUp(b build) func(*replica.World) {
	return func(w *replica.World) { s.load(w, b) }
}

func (s *simulation) load(w *replica.World, b build) {
	w.SetValue(s)
	anvil := b.register(w)
	if w == s.server.World {
		s.anvil = anvil.(*armour)
	}
	must(replica.Register[actor](w, "Actor",
		replica.ClientCall("Obey", (*actor).Obey), replica.Multicast("ObeyAll", (*actor).Obey),
		replica.Multicast("Flash", (*actor).Flash, replica.Unreliable()), replica.ServerCall("Act", (*actor).Act)))
	must(w.Load(func() error {
		for serial := 1; serial <= 3; serial++ {
			a := &actor{Serial: -2 * serial, List: []int{1, 2, 3}, Table: map[int]string{1: "one"}, Others: "loaded"}
			if w == s.server.World {
				s.add(a)
			} else if _, err := w.Spawn(a); err != nil {
				return err
			}
		}
		_, err := w.Spawn(anvil)
		return err
	}))
}

func (s *simulation) next() int { s.counter++; return s.counter }

func (s *simulation) add(a *actor, opts ...replica.SpawnOption) *fact {
	f := &fact{actor: a, unscanned: map[string][]string{}, dowries: map[int]*kit{0: {}}, missedBy: map[*player]bool{}, stampAt: map[uint64]int{}}
	a.fact, f.droned = f, a.Serial%10 == 5
	if f.droned {
		opts = append(opts, replica.WithItems(&drone{Fuel: a.Serial}))
	} else if a.Serial%2 == 1 {
		f.armour = &armour{}
		opts = append(opts, replica.WithItems(f.armour))
	}
	f.node = s.spawn(a, opts...)
	f.id, s.facts = a.NetworkID(), append(s.facts, f)
	return f
}

func (s *simulation) spawnActor(opts ...replica.SpawnOption) *fact {
	ownerOnly, simulated := s.rand.IntN(6) == 0, s.rand.IntN(4) == 0
	if ownerOnly {
		opts = append(opts, replica.OwnerOnly())
	}
	if simulated {
		opts = append(opts, replica.Simulated(), replica.OutliveOwner())
	}
	f := s.add(&actor{Serial: s.next()}, opts...)
	f.ownerOnly, f.simulated = ownerOnly, simulated
	for range 6 {
		s.write(f)
	}
	s.endow(f)
	return f
}

func (s *simulation) live() []*fact {
	return slices.DeleteFunc(slices.Clone(s.facts), func(f *fact) bool { return f.node.Despawned() })
}

func (s *simulation) pick() *fact {
	live := s.live()
	if len(live) == 0 {
		return s.spawnActor()
	}
	return live[s.rand.IntN(len(live))]
}

func (s *simulation) pickPlayer() *player { return s.players[s.rand.IntN(len(s.players))] }

func (s *simulation) pickRef() *actor {
	if s.rand.IntN(5) == 0 {
		return nil
	}
	return s.pick().actor
}

func (s *simulation) pickPoint() *vec {
	return &vec{30*s.rand.Float64() - 15, 30*s.rand.Float64() - 15}
}

func (s *simulation) secret(f *fact, field string) string {
	secret := fmt.Sprintf("%s%0*d", secretPrefix, secretDigits, s.next())
	f.unscanned[field] = append(f.unscanned[field], secret)
	return secret
}

// frame is one turn of every machine. act is the server's game code.
func (s *simulation) frame(act func()) {
	for len(s.dialled) > 0 {
		(<-s.dialled)()
	}
	s.server.rpc.Poll()
	act()
	s.entitle()
	require.NoError(s.t, s.server.Tick())
	s.entitle() // a client that has left may have freed nodes from a parent that hid them
	s.recordStamps()
	time.Sleep(frame)
	synctest.Wait()
	for _, p := range s.players {
		s.checkPrivacy(p)
		s.turn(p.machine)
		s.checkClient(p)
	}
	if s.t.Failed() {
		s.t.FailNow()
	}
}

func (s *simulation) run() {
	for i := range 80 {
		if i == 3 {
			s.net.SetLink(s.link)
		}
		s.frame(func() {
			for range s.rand.IntN(6) {
				s.write(s.pick())
			}
			for range s.rand.IntN(3) {
				f := s.pick()
				s.do(
					func() { s.restructure(f) }, func() { s.restructure(f) }, func() { s.restructure(f) },
					func() { s.command(f, []string{"Obey", "ObeyAll"}[s.rand.IntN(2)]) },
					func() { s.flash(f) })
			}
		})
		s.disturb()
		s.meddle(s.pickPlayer())
	}
	for _, p := range s.players {
		s.net.Heal(p.host, netsim.Any)
	}
	s.quiesce()
	verifyEvents := s.reshuffle()
	s.frame(func() {
		for _, f := range s.live() {
			f.node.SetDormant(false)
			f.actor.List = append(f.actor.List, 0) // which also undoes what clients wrote there
		}
	})
	s.quiesce()
	verifyEvents()
	s.verify()
}

func (s *simulation) quiesce() {
	busy := func(p *player) bool {
		return s.dialing[p] || p.connected() && (!replica.Settled(s.server.World, p.World) ||
			len(s.obeyed[p.Local().ID()]) < len(s.ordered[p.Local().ID()]) || p.conn.Stats().InFlight > 0)
	}
	for start := time.Now(); s.requests > 0 || slices.ContainsFunc(s.players, busy); {
		s.frame(func() {})
		require.Less(s.t, time.Since(start), 2*time.Minute, "the game never settled")
	}
}

func (s *simulation) verify() {
	for id, obeyed := range s.obeyed {
		require.LessOrEqual(s.t, len(obeyed), len(s.ordered[id]))
		require.Equal(s.t, s.ordered[id][:len(obeyed)], obeyed, "the calls to client %d", id)
		s.ordersSeen += len(obeyed)
	}
	for _, p := range s.players {
		require.NotContains(s.t, p.logged()+s.server.logged(), "level=ERROR")
		if p.connected() {
			s.verifyState(p)
		}
	}
	require.NotContains(s.t, s.server.logged(), "disconnected")

	// An unchanged world costs nothing. A client that has just left may still change it.
	if slices.ContainsFunc(s.players, func(p *player) bool { return !p.connected() && p.session != nil }) {
		return
	}
	s.net.SetLink(cleanLink)
	s.steps(6)
	for _, p := range s.players {
		p.takeHeard()
	}
	s.steps(4)
	for _, p := range s.players {
		for _, message := range p.takeHeard() {
			require.Less(s.t, message[0], byte(0x80), "player %d was called in an idle world", p.index)
		}
	}
}

func (s *simulation) verifyState(p *player) {
	present := 0
	for _, f := range s.live() {
		copied := copyOf(p.machine, f.actor)
		require.Equal(s.t, f.present(p), copied != nil, "whether player %d has actor %d", p.index, f.actor.Serial)
		if copied != nil {
			present++
		}
		if !f.relevant(p) {
			continue
		}
		there, here := serialIf(func(target *actor) bool { return target.fact.present(p) }), serialIf(func(*actor) bool { return true })
		want, have := f.actor.state(f.visible(p), there), copied.state(nil, here)
		want["Dowry"], have["Dowry"] = f.dowries[copied.Dowry.Total].state(there), copied.Dowry.state(here)
		if f.node.Owner() != p.session {
			want["Sticky"] = have["Sticky"]
		}
		require.Equal(s.t, want, have, "player %d's copy of actor %d", p.index, f.actor.Serial)
	}
	require.Len(s.t, slices.Collect(replica.All[actor](p.World)), present)
	s.verifyArmour(p)
	differences, err := replica.Compare(s.server.World, p.World)
	require.NoError(s.t, err)
	require.Empty(s.t, differences)
}
