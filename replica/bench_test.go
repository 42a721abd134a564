package replica_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
)

// A unit packs its position and heading into 16, 16 and 8 bits.
type unit struct {
	netid.Object
	X    float32 `rep:"quant=0.016,min=0,max=1000"`
	Y    float32 `rep:"quant=0.016,min=0,max=1000"`
	Yaw  float32 `rep:"quant=0.025,min=0,max=6.3"`
	HP   uint8   `rep:""`
	Name string  `rep:""`
}

// An arena is a field of 1,000 by 1,000, on which each client sees what is
// within 70 of one unit. In each tick the same fifth of the units move, and a
// random hundredth are hurt.
type arena struct {
	*rig
	rand  *rand.Rand
	units []*unit
	nodes []*replica.Node
	views []*replica.Client
}

func newArena(r *rig, units, clients int) *arena {
	a := &arena{rig: r, rand: rand.New(rand.NewPCG(1, 2))}
	for i := range units {
		u := &unit{X: 1000 * a.rand.Float32(), Y: 1000 * a.rand.Float32(), Yaw: 6 * a.rand.Float32(), HP: 100, Name: fmt.Sprint("unit ", i)}
		a.units, a.nodes = append(a.units, u), append(a.nodes, r.spawn(u, replica.At(float64(u.X), float64(u.Y))))
	}
	for _, u := range a.units[:clients] {
		a.views = append(a.views, r.client(r.connect()))
		a.views[len(a.views)-1].SetView(float64(u.X), float64(u.Y), 70)
	}
	r.until(func() bool { return !slices.ContainsFunc(a.views, func(c *replica.Client) bool { return !c.Synced() }) })
	return a
}

func (a *arena) simulate() {
	for i := 0; i < len(a.units); i += 5 {
		u := a.units[i]
		sin, cos := math.Sincos(float64(u.Yaw))
		u.X, u.Y = min(max(u.X+0.2*float32(cos), 0), 1000), min(max(u.Y+0.2*float32(sin), 0), 1000)
		u.Yaw = float32(math.Mod(float64(u.Yaw)+0.05, 2*math.Pi))
	}
	for range len(a.units) / 100 {
		a.units[a.rand.IntN(len(a.units))].HP--
	}
}

// follow moves the units on the grid, and the views with their units.
func (a *arena) follow() {
	for i := 0; i < len(a.units); i += 5 {
		x, y := float64(a.units[i].X), float64(a.units[i].Y)
		if a.nodes[i].MoveTo(x, y); i < len(a.views) {
			a.views[i].SetView(x, y, 70)
		}
	}
}

// receive gives the clients their turn, and returns the bytes that they were sent.
func (a *arena) receive() (bytes int) {
	time.Sleep(frame)
	for _, m := range a.clients {
		a.turn(m)
		bytes += m.takeBytes()
	}
	time.Sleep(frame)
	a.server.takeHeard()
	a.server.rpc.Poll()
	return bytes
}

// BenchmarkTick times a server's Tick, up to the point where its messages are
// queued. The clients are real, and take their turns while the clock is stopped.
func BenchmarkTick(b *testing.B) {
	for _, size := range []struct{ units, clients int }{{50_000, 100}, {10_000, 1_000}} {
		b.Run(fmt.Sprintf("objects=%d,clients=%d", size.units, size.clients), func(b *testing.B) {
			r := newRig(b, 1, netsim.Link{}, only[unit]())
			r.serve(replica.Config{})
			a := newArena(r, size.units, size.clients)
			b.Run("idle", func(b *testing.B) { a.measure(b, func() {}, func() {}) })
			b.Run("fixed views", func(b *testing.B) { a.measure(b, a.simulate, func() {}) })
			b.Run("moving views", func(b *testing.B) { a.measure(b, a.simulate, a.follow) })
			r.clients = r.clients[:10]
			r.converge()
		})
	}
}

func (a *arena) measure(b *testing.B, untimed, timed func()) {
	for range 3 {
		untimed()
		require.NoError(b, a.server.Tick())
		a.receive()
	}
	bytes := 0
	var ticks []time.Duration
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		untimed()
		b.StartTimer()
		start := time.Now()
		timed()
		err := a.server.Tick()
		ticks = append(ticks, time.Since(start))
		b.StopTimer()
		require.NoError(b, err)
		bytes += a.receive()
		b.StartTimer()
	}
	slices.Sort(ticks)
	b.ReportMetric(float64(ticks[len(ticks)/2]), "median-ns")
	b.ReportMetric(float64(bytes)/float64(len(ticks)*len(a.clients)), "B/client")
}

func TestAnUpdateTakesAboutSevenBytesForAMovingUnit(t *testing.T) {
	play(t, cleanLink, only[unit](), func(t *testing.T, r *rig) {
		a := newArena(r, 10_000, 1)
		moving := 0
		for i := 0; i < len(a.units); i += 5 {
			if copyOf(r.clients[0], a.units[i]) != nil {
				moving++
			}
		}
		a.receive()
		bytes := 0
		for range 20 {
			a.simulate()
			require.NoError(t, r.server.Tick())
			bytes += a.receive()
		}
		assert.InDelta(t, 7, float64(bytes)/20/float64(moving), 1)
		r.converge()
	})
}

func TestASteadyTickDoesNotAllocatePerObject(t *testing.T) {
	type busy struct {
		netid.Object
		Pos   vec            `rep:"quant=0.1"`
		Name  string         `rep:""`
		List  []vec          `rep:""`
		Table map[string]int `rep:""`
		Ref   *busy          `rep:""`
		Team  int            `rep:"owner"`
		Kit   kit            `rep:""`
	}
	play(t, cleanLink, only[busy](), func(t *testing.T, r *rig) {
		const objects = 1000
		for range objects {
			b := &busy{Name: "b", List: make([]vec, 3), Table: map[string]int{"a": 1, "b": 2}}
			b.Ref, b.Kit.Counts, b.Kit.Pouch.ByRef = b, make([]int, 3), map[*actor]int{nil: 1}
			r.spawn(b)
		}
		r.join()
		allocations := testing.AllocsPerRun(10, func() {
			for b := range replica.All[busy](r.server.World) {
				b.Pos.X++
				b.List[1].Y++
				b.Table["a"]++
				b.Kit.Counts[1]++
				b.Kit.Pouch.ByRef[nil]++
			}
			require.NoError(t, r.server.Tick())
		})
		assert.Less(t, allocations, objects/4.0)
	})
}
