package motion

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/motion/internal/interpolation"
	"github.com/farcall/farcall/motion/internal/rewind"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// Config tunes a [Motion]. The zero Config works.
type Config struct {
	// Rate is how many times a second the game calls Step, from 1 to 1,000. Both
	// ends must have the same. The default is 60.
	Rate int
	// MaxRewind is the farthest that [Motion.Rewind] goes back, whatever a client
	// claims. The default is half a second, and the most is ten seconds.
	MaxRewind time.Duration
}

func (c Config) withDefaults() (Config, error) {
	switch {
	case c.Rate < 0 || c.Rate > 1000:
		return c, fmt.Errorf("motion: Config.Rate is %d; give the steps in a second, from 1 to 1,000", c.Rate)
	case c.MaxRewind < 0 || c.MaxRewind > 10*time.Second:
		return c, fmt.Errorf("motion: Config.MaxRewind is %v; give a time of at most 10s", c.MaxRewind)
	}
	return Config{Rate: cmp.Or(c.Rate, 60), MaxRewind: cmp.Or(c.MaxRewind, 500*time.Millisecond)}, nil
}

// A Motion adds prediction, interpolation and lag compensation to one world. [New]
// makes one. Like its world, it belongs to the goroutine that calls Poll; only
// [Motion.Stats] may be called from another.
type Motion struct {
	core
	side   side
	client *client // the side, unless this is a server
	blends map[string]interpolation.Blend
	board  board
}

// A core is what a server's side and a client's both work with.
type core struct {
	cfg    Config
	step   time.Duration
	origin time.Time
	world  *replica.World
	hooks  replicahook.World

	scene   *interpolation.Scene
	rewinds rewind.Stack
	movers  map[reflect.Type]*mover // by pointer type
	acting  *action                 // nil outside Move
	stats   Stats
}

// A side is what a server and a client each do in their own way.
type side interface {
	// steer runs or sends an input, which has been packed.
	steer(node *replica.Node, with *mover, fields [][]byte) error
	advance()
	// viewOf returns the time at which a player was shown others when it acted, and the server's time
	// now. It reports false for a player who is shown the objects themselves, or is not this end's.
	viewOf(*replica.Client) (at, now time.Duration, ok bool)
	teleport(*replica.Node)
}

// New returns the Motion of a server's or a client's world. Call it at both ends,
// after [replica.Register] and before the first Poll or Tick. A client with no
// Motion can still join, and is shown each update as it comes.
func New(w *replica.World, cfg Config) (*Motion, error) {
	if w == nil {
		return nil, errors.New("motion: the world is nil; make one with replica.NewServer or NewClient")
	}
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	m := &Motion{blends: map[string]interpolation.Blend{}, core: core{
		cfg: cfg, step: time.Second / time.Duration(cfg.Rate), origin: time.Now(),
		world: w, hooks: replicahook.Of(w), movers: map[reflect.Type]*mover{},
	}}
	m.scene = interpolation.NewScene(m.hooks, m.step, cfg.MaxRewind)
	if w.Local() == w.Host() {
		m.side, err = newServer(&m.core)
	} else {
		m.client, err = newClient(&m.core)
		m.side = m.client
	}
	if err != nil {
		return nil, fmt.Errorf("motion: %w", err)
	}
	replicahook.ToolsOf(w).Motion().Store(m)
	return m, nil
}

// Step is motion's turn in the game loop, Config.Rate times a second, after Poll
// and Steer and before the world's Tick. A server runs the inputs that are due. A
// client has that Tick send its own.
func (m *Motion) Step() error {
	if m.acting != nil || m.rewinds.Active() {
		return errors.New("motion: Step was called inside Move or Rewind; call it from the game loop")
	}
	m.side.advance()
	m.board.publish(m.stats)
	return nil
}

// describe says how a registered struct is smoothed and steered, for a client that learns the types.
func (c *core) describe(t reflect.Type) replicahook.Motion {
	described := replicahook.Motion{Rate: c.cfg.Rate, Smooth: c.scene.Defined(t)}
	if with := c.movers[reflect.PointerTo(t)]; with != nil {
		described.Input, described.Signature = with.input, with.layout.Signature()
	}
	return described
}

// now returns this machine's time, which is monotonic.
func (c *core) now() time.Duration { return time.Since(c.origin) }

// objectsOf returns a node's head and items.
func objectsOf(node *replica.Node) []netid.Networked {
	return append([]netid.Networked{node.Head()}, node.Items()...)
}

// figuresOf returns the figures of those of a node's objects that are smooth.
func (c *core) figuresOf(node *replica.Node) (figures []*interpolation.Figure) {
	for _, obj := range objectsOf(node) {
		if f := c.scene.Of(obj); f != nil {
			figures = append(figures, f)
		}
	}
	return figures
}

// nodeByID returns the spawned node whose head has the ID, or nil.
func (c *core) nodeByID(id netid.ID) *replica.Node {
	obj, _ := c.hooks.RPC().Objects().Lookup(id)
	if node := replica.NodeOf(obj); !node.Despawned() && node.World() == c.world && node.Head() == obj {
		return node
	}
	return nil
}
