package motion_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

var (
	// clean and lossy have a round trip of 100 ms.
	clean = netsim.Link{Delay: 50 * time.Millisecond}
	lossy = netsim.Link{Delay: 50 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.05}
)

// Keys is an input of 8 bytes.
type Keys struct {
	DX, DY int8
	Fire   uint8
	Spare  uint8
	Aim    float32
}

// A Pawn is what a player steers. A Gun may be its item.
type Pawn struct {
	netid.Object
	Pos   [2]float32 `rep:"quant=0.01" smooth:"linear"`
	Speed float32    `rep:"quant=0.01"`
	Steps int        `rep:"notify=OnSteps"`
	Trail []int8     `rep:"owner"`

	notified int
}

type Gun struct {
	netid.Object
	Ammo int `rep:"owner"`
}

// A Rock is moved by the server.
type Rock struct {
	netid.Object
	X     float64    `rep:"quant=0.001" smooth:"linear"`
	Yaw   float32    `rep:"angle=12" smooth:"angle"`
	Turn  [4]float32 `rep:"quaternion=12" smooth:"quaternion"`
	Label string     `rep:"" smooth:"step"`
	Heat  int        `rep:"" smooth:"whole"`
}

func machineOf(obj netid.Networked) *machine { return replica.NodeOf(obj).World().Value().(*machine) }

func (p *Pawn) Move(in Keys) {
	p.Pos[0] += float32(in.DX) * p.Speed / 7
	p.Pos[1] += float32(in.DY) * p.Speed / 7
	if in != (Keys{}) {
		p.Steps++
	}
	if also := machineOf(p).onMove; also != nil {
		also(p, in)
	}
}

func (p *Pawn) OnSteps() { p.notified++ }

func (p *Pawn) Shoot(at float64) { machineOf(p).onShoot(p, at) }

func (r *Rock) Ring() { machineOf(r).hear("ring", r) }

func (r *Rock) NodeSpawned(*replica.Node) { machineOf(r).hear("spawned", r) }

func (r *Rock) NodeDestroyed(*replica.Node) { machineOf(r).hear("destroyed", r) }

// A loop runs a function at a rate of its own.
type loop struct {
	period time.Duration
	next   time.Time
	run    func()
}

// A machine is a server or a client, with its game loop.
type machine struct {
	loop
	*motion.Motion
	world *replica.World
	rpc   *rpc3.RPC

	// These are for tests to set.
	play    func() // between Poll and Step
	onMove  func(*Pawn, Keys)
	onShoot func(*Pawn, float64)
	onRock  func(event string, r *Rock)
}

func (m *machine) hear(event string, r *Rock) {
	if m.onRock != nil {
		m.onRock(event, r)
	}
}

// stall makes the machine miss its turns for a time.
func (m *machine) stall(d time.Duration) { m.next = m.next.Add(d) }

// A setup describes a game. The zero setup has one client, at 60 Hz on a link with no delay.
type setup struct {
	seed    uint64
	link    netsim.Link
	others  int // clients beyond the first
	motion  motion.Config
	world   replica.Config
	prepare func(*machine) // after the types have been declared
}

// A game is machines whose loops run out of phase, in virtual time.
type game struct {
	t       testing.TB
	cluster *farcalltest.Cluster
	step    time.Duration
	server  *machine
	clients []*machine
	loops   []*loop
}

func (s setup) play(t *testing.T, test func(*testing.T, *game)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, s.start(t)) })
}

func (s setup) start(t testing.TB) *game {
	g := &game{t: t, step: time.Second / 60}
	if s.motion.Rate != 0 {
		g.step = time.Second / time.Duration(s.motion.Rate)
	}
	polled := rpc3.Config{Polled: true}
	g.cluster = farcalltest.New(t, 1+s.others, farcalltest.Config{
		Seed: s.seed, Link: s.link,
		Server: farcalltest.MachineConfig{RPC: polled, Setup: func(r *rpc3.RPC) { g.server = s.machine(g, r, replica.NewServer) }},
		Client: farcalltest.MachineConfig{RPC: polled, Setup: func(r *rpc3.RPC) { g.clients = append(g.clients, s.machine(g, r, replica.NewClient)) }},
	})
	for i, l := range g.loops {
		l.next = time.Now().Add(g.step * time.Duration(i*3+1) / 7)
	}
	g.await(func() bool {
		return !slices.ContainsFunc(g.clients, func(c *machine) bool { return !c.world.Local().Synced() })
	})
	return g
}

func (s setup) machine(g *game, r *rpc3.RPC, newWorld func(*rpc3.RPC, replica.Config) (*replica.World, error)) *machine {
	t, m := g.t, &machine{rpc: r}
	var err error
	m.world, err = newWorld(r, s.world)
	require.NoError(t, err)
	m.world.SetValue(m)
	require.NoError(t, replica.Register[Pawn](m.world, "Pawn", replica.ServerCall("Shoot", (*Pawn).Shoot)))
	require.NoError(t, replica.Register[Gun](m.world, "Gun"))
	require.NoError(t, replica.Register[Rock](m.world, "Rock", replica.Multicast("Ring", (*Rock).Ring)))
	m.Motion, err = motion.New(m.world, s.motion)
	require.NoError(t, err)
	require.NoError(t, motion.Blend(m.Motion, "whole", func(a, b int, t float64) int { return a + int(float64(b-a)*t) }))
	require.NoError(t, motion.Smooth[Pawn](m.Motion))
	require.NoError(t, motion.Smooth[Rock](m.Motion))
	require.NoError(t, motion.Predict(m.Motion, (*Pawn).Move))
	if s.prepare != nil {
		s.prepare(m)
	}
	m.loop = loop{period: g.step, run: func() {
		r.Poll()
		if m.play != nil {
			m.play()
		}
		require.NoError(t, m.Step())
		require.NoError(t, m.world.Tick())
	}}
	g.loops = append(g.loops, &m.loop)
	return m
}

// draw has fn run for each frame of a display of 144 Hz.
func (g *game) draw(fn func()) {
	g.loops = append(g.loops, &loop{period: frame, next: time.Now().Add(frame), run: fn})
}

const frame = time.Second / 144

func (g *game) run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		g.turn()
	}
}

// outage runs the game for a time in which every packet is lost, and then gives it the link.
func (g *game) outage(d time.Duration, afterwards netsim.Link) {
	g.cluster.Network.SetLink(netsim.Link{Loss: 1})
	g.run(d)
	g.cluster.Network.SetLink(afterwards)
}

// turn waits for the loop that is due next, and runs it.
func (g *game) turn() {
	l := slices.MinFunc(g.loops, func(a, b *loop) int { return a.next.Compare(b.next) })
	time.Sleep(time.Until(l.next))
	l.next = time.Now().Add(l.period)
	l.run()
}

func (g *game) await(done func() bool) {
	g.t.Helper()
	for start := time.Now(); !done(); g.turn() {
		if time.Since(start) > 20*time.Second {
			require.FailNow(g.t, "what the test waits for has not happened")
		}
	}
}

// player returns the server's view of client i.
func (g *game) player(i int) *replica.Client {
	return g.server.world.Client(g.cluster.Clients[i].ServerConn)
}

// closeCause waits for client i's connection to end.
func (g *game) closeCause(i int) error {
	g.t.Helper()
	ctx := g.cluster.Clients[i].Conn.Context()
	g.await(func() bool { return ctx.Err() != nil })
	return context.Cause(ctx)
}

func (g *game) spawn(obj netid.Networked, opts ...replica.SpawnOption) *replica.Node {
	g.t.Helper()
	node, err := g.server.world.Spawn(obj, opts...)
	require.NoError(g.t, err)
	return node
}

// copyOf waits for client i's copy of an object of the server's.
func copyOf[T netid.Networked](g *game, i int, obj T) T {
	g.t.Helper()
	var found netid.Networked
	g.await(func() bool {
		found, _ = g.clients[i].rpc.Objects().Lookup(obj.NetworkID())
		return found != nil
	})
	return found.(T)
}

// pawn spawns one for the first client, and returns the server's and that client's.
func (g *game) pawn(opts ...replica.SpawnOption) (served, mine *Pawn) {
	g.t.Helper()
	served = &Pawn{Speed: 1}
	g.spawn(served, append(opts, replica.OwnedBy(g.player(0)))...)
	return served, copyOf(g, 0, served)
}

// hold has a machine steer a pawn in each step, with the keys.
func (g *game) hold(m *machine, p *Pawn, keys Keys) {
	m.play = func() { require.NoError(g.t, motion.Steer(m.Motion, p, keys)) }
}

// roll spawns a rock that moves by so much in each of the server's steps, and returns it and the first client's copy.
func (g *game) roll(stride float64) (served, seen *Rock) {
	served = &Rock{}
	g.spawn(served)
	g.server.play = func() { served.X += stride }
	return served, copyOf(g, 0, served)
}

// rest stops all play, and lets the game settle.
func (g *game) rest() {
	g.server.play = nil
	for _, c := range g.clients {
		c.play = nil
	}
	g.run(time.Second)
}
