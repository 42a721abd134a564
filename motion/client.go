package motion

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/motion/internal/prediction"
	"github.com/farcall/farcall/motion/internal/timeline"
	"github.com/farcall/farcall/motion/internal/wire"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

var errNoMotion = fmt.Errorf("the server has no Motion; call motion.New there too: %w", errors.FunctionNotRegistered)

// A client is the side of a client's world. It passes on what the world and the server tell it to its screen and its pilots.
//
// It ignores the errors of its calls. They mean that the connection has ended or is about to, which the world reports.
type client struct {
	*core
	screen       screen
	onCorrection []*func(Correction)

	link    wire.Link // its Conn is nil while there is no server
	refusal error     // why that server takes no inputs
	pilots  []*pilot
	streams uint64 // how many have been opened
	stepped bool   // since the last Tick

	spawns  prediction.Spawns
	adopted []*replica.Node // predicted nodes that have become the server's in the batch at hand
	echoes  []*replica.Node // what a replay has spawned again
}

func newClient(shared *core) (*client, error) {
	c := &client{core: shared, screen: screen{core: shared, clock: timeline.NewClock(shared.step)}}
	if err := c.hooks.Watch(c); err != nil {
		return nil, err
	}
	r := c.hooks.RPC()
	rpchook.Of(r).AfterPoll(c.afterPoll)
	rpchook.Of(r).ClaimFailures(c.onFailure)
	fromServer := rpc3.Guard(func(caller *rpc3.Caller) error {
		if caller.Conn() == nil || caller.Conn() != c.link.Conn {
			return errors.New("only this client's server may make the call")
		}
		return nil
	})
	return c, errors.Join(
		r.Register(wire.CallState, c.onState, fromServer),
		r.Register(wire.CallEnded, c.onEnded, fromServer),
		r.Register(wire.CallSpawned, c.onSpawned, fromServer),
		r.Register(wire.CallWithdrawn, c.spawns.Withdraw, fromServer),
		r.Register(wire.CallTeleport, c.onTeleport, fromServer))
}

// connect notices a new connection to a server, or the loss of one. Inputs that
// were under way are given up, since nobody can say which of them have run.
func (c *client) connect() {
	conn := c.world.Local().Conn()
	if conn == c.link.Conn {
		return
	}
	for len(c.pilots) > 0 {
		c.dismiss(c.pilots[0].node)
	}
	c.link, c.refusal = wire.Link{}, nil
	if conn == nil {
		return
	}
	c.link = wire.NewLink(c.hooks.RPC(), conn)
	if transport.Of(conn).WireVersion() < 2 {
		c.refusal = fmt.Errorf("the server speaks only wire version 1; upgrade it: %w", peer.ErrWrongVersion)
		return
	}
	_ = c.link.Ordered.Call(wire.CallHello, c.cfg.Rate)
}

func (c *client) connected() bool { return c.link.Conn != nil && c.refusal == nil }

func (c *client) onFailure(conn *peer.Conn, failure *errors.Remote) (claimed bool) {
	ours := slices.Contains([]string{wire.CallHello, wire.CallSteer, wire.CallPredict, wire.CallInputs, wire.CallView}, failure.Function)
	if !ours || conn != c.link.Conn || failure.Code != errors.FunctionNotRegistered {
		return false
	}
	c.refusal = errNoMotion
	for len(c.pilots) > 0 {
		c.dismiss(c.pilots[0].node)
	}
	return true
}

func (c *client) steer(node *replica.Node, with *mover, fields [][]byte) error {
	c.connect()
	switch {
	case node.Kind() == replica.LocalNode:
		return c.runHere(node, prediction.NewBody(c.hooks, objectsOf(node)), with, fields)
	case node.Owner() != c.world.Local():
		return fmt.Errorf("this client does not own the node; steer only where node.Owner() == world.Local(), and spawn it with replica.OwnedBy: %w", errors.Forbidden)
	case node.Role() != replica.AutonomousProxy:
		return fmt.Errorf("the node was spawned with replica.Simulated, so its owner does not steer it; remove that option: %w", errors.Forbidden)
	case !c.connected():
		return c.refusal // which is nil while a client that lingers is away
	}
	i := slices.IndexFunc(c.pilots, func(p *pilot) bool { return p.node == node })
	if i < 0 {
		c.streams++
		i, c.pilots = len(c.pilots), append(c.pilots, newPilot(c, c.streams, node, with))
	}
	c.pilots[i].steer(fields)
	return nil
}

// dismiss ends the prediction of a node, if there is one.
func (c *client) dismiss(node *replica.Node) {
	if i := slices.IndexFunc(c.pilots, func(p *pilot) bool { return p.node == node }); i >= 0 {
		p := c.pilots[i]
		c.pilots = slices.Delete(slices.Clone(c.pilots), i, i+1) // a loop over them may be under way
		c.spawns.Abandon(p.stream)
		p.release()
	}
}

func (c *client) pilotOf(stream uint64) *pilot {
	if i := slices.IndexFunc(c.pilots, func(p *pilot) bool { return p.stream == stream }); i >= 0 {
		return c.pilots[i]
	}
	return nil
}

func (c *client) onState(data []byte) {
	state, err := wire.ReadState(slices.Clone(data))
	if err != nil {
		c.leave(err)
	} else if p := c.pilotOf(state.Stream); p != nil {
		p.hear(state)
	}
}

// leave closes the connection to a server whose state cannot be read.
func (c *client) leave(err error) {
	_ = c.link.Conn.CloseWithReason("motion: the server's state cannot be read: " + err.Error())
}

// onEnded drops a stream that the server has closed or refused. The next Steer opens another.
func (c *client) onEnded(stream uint64) {
	if p := c.pilotOf(stream); p != nil {
		c.dismiss(p.node)
	}
}

func (c *client) onSpawned(stream, input uint64, id netid.ID) {
	c.spawns.Offer(stream, input, id)
	if p := c.pilotOf(stream); p != nil {
		p.offered = input
	}
}

func (c *client) onTeleport(id netid.ID, millis int64) {
	node := c.nodeByID(id)
	if node == nil {
		return
	}
	for _, f := range c.figuresOf(node) {
		if !f.Track.Cut(wire.Time(millis)) {
			continue
		}
		for _, p := range c.pilots {
			p.teleported = p.teleported || p.node == node
		}
	}
}

func (c *client) teleport(node *replica.Node) {
	if c.acting != nil && c.acting.replaying {
		return
	}
	for _, f := range c.figuresOf(node) {
		f.Snap()
	}
}

func (c *client) afterPoll() {
	c.connect()
	c.screen.update()
	for _, p := range c.pilots {
		if err := p.reconcile(); err != nil {
			c.leave(err)
		}
	}
	for _, head := range c.spawns.Expired(c.now()) {
		if node := replica.NodeOf(head); node != nil && node.Kind() == replica.LocalNode {
			node.Despawn()
		}
	}
}

func (c *client) advance() {
	c.stepped = true
	c.screen.runDue()
	c.stats.Delay, c.stats.WaitingInputs = 0, 0
	if shown := c.screen.shown(); shown > 0 {
		c.stats.Delay = max(c.world.ServerTime()-shown, 0)
	}
	for _, p := range c.pilots {
		c.stats.WaitingInputs = max(c.stats.WaitingInputs, p.predictor.Pending())
	}
}

func (c *client) viewOf(player *replica.Client) (at, now time.Duration, ok bool) {
	switch {
	case player != c.world.Local() || player.ID() == 0:
		return 0, 0, false
	case c.acting != nil && c.acting.player == player:
		return c.acting.view, c.world.ServerTime(), true
	default:
		return c.screen.view(), c.world.ServerTime(), true
	}
}

// Hear implements [replicahook.Watcher].
func (c *client) Hear(e replicahook.Event, head netid.Networked) (mute bool) {
	node := replica.NodeOf(head)
	switch e {
	case replicahook.Spawned:
		return c.spawned(node)
	case replicahook.Destroyed:
		c.screen.leave(node)
		mute = slices.Contains(c.echoes, node)
	}
	c.dismiss(node)
	return mute
}

func (c *client) spawned(node *replica.Node) (mute bool) {
	for _, obj := range objectsOf(node) {
		c.scene.Enter(obj, 0)
	}
	if i := slices.Index(c.adopted, node); i >= 0 {
		c.adopted = slices.Delete(c.adopted, i, i+1)
		for _, f := range c.figuresOf(node) {
			f.HandOver(c.now(), c.screen.shown(), c.scene.Known)
		}
		return true // it heard of its spawn when that was predicted
	}
	return c.acting != nil && c.acting.spawned != nil && c.acting.spawned(node)
}

// Adopt implements [replicahook.Watcher].
func (c *client) Adopt(id netid.ID, fits func(netid.Networked) bool) netid.Networked {
	head := c.spawns.Adopt(id, fits)
	if head != nil {
		node := replica.NodeOf(head)
		c.adopted = append(c.adopted, node)
		for _, f := range c.figuresOf(node) {
			f.Mark()
		}
	}
	return head
}

// Stored implements [replicahook.Watcher].
func (c *client) Stored(obj netid.Networked, at time.Duration) { c.screen.store(obj, at) }

// Calling implements [replicahook.Watcher].
func (c *client) Calling(target rpc3.Target) {
	c.connect()
	if at, _, _ := c.viewOf(c.world.Local()); c.connected() && at > 0 {
		_ = target.Call(wire.CallView, wire.Millis(at))
	}
}

// Ticking implements [replicahook.Watcher].
func (c *client) Ticking() {
	if !c.stepped {
		return
	}
	c.stepped = false
	for _, p := range c.pilots {
		if data := p.outbox.Message(); data != nil {
			_ = c.link.Loose.Call(wire.CallInputs, data)
		}
	}
}

// Motion implements [replicahook.Watcher].
func (c *client) Motion(t reflect.Type) replicahook.Motion { return c.describe(t) }

// Rewound implements [replicahook.Watcher].
func (c *client) Rewound() bool { return c.rewinds.Active() }

// The rest of [replicahook.Watcher] is for servers.

func (c *client) Publishing(netid.Networked) func() { return nil }
func (c *client) Serving(*peer.Conn)                {}
