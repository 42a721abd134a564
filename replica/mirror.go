package replica

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/flight"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shadow"
	"github.com/farcall/farcall/rpc3"
)

// ackEvery is how many updates or batches a client takes in before it
// acknowledges them without waiting for Tick. It is half of a flight.Window.
const ackEvery = 32

// A mirror is a client's half of a World.
type mirror struct {
	world    *World
	observer bool
	asked    map[*peer.Conn]bool // the connections that it has asked to join, and whether they invited it to
	session

	update  shadow.Update
	readRef func(*bitio.Reader) netid.ID
	changed []int
	events  []event
}

// A session is what a client knows of its present server.
type session struct {
	link
	failed  bool
	start   time.Time // of the server's world, by the server's clock
	tick    uint64
	types   []*objectType // in the server's order
	handles []binding
	owners  map[uint64]*Client
	held    int64 // about the memory that the server's objects take
	work    int64 // about the bytes that have been decoded since the last Tick

	partial  []byte // batches of which more is to come
	version  uint64 // of the batch or update at hand
	dangling bool   // the entry at hand refers to a handle that is not bound
	answers  []answer

	confirmed uint64 // the last batch applied
	window    flight.Window
	batches   int    // applied since the last acknowledgement
	updates   bool   // whether any was
	reported  uint64 // the latest update then
}

type binding struct {
	object *object
	since  uint64
}

// An answer is a result that has overtaken the batch it needs.
type answer struct {
	reply
	finish func(codec.Raw, error)
}

// NewClient returns a world that mirrors a server's. r must be Polled. The world
// joins the first of r's connections that has a server at the other end, and
// when that is lost, the next. If two servers answer at once, the later is closed.
func NewClient(r *rpc3.RPC, cfg Config) (*World, error) { return newMirror(r, cfg, false) }

// NewObserver returns a client world that needs no Go types: it takes the
// server's description of them, and shows what it is sent through
// [World.Snapshot]. It is sent what any client would be, except calls.
func NewObserver(r *rpc3.RPC, cfg Config) (*World, error) { return newMirror(r, cfg, true) }

func newMirror(r *rpc3.RPC, cfg Config, observer bool) (*World, error) {
	w, err := newWorld(r, cfg)
	if err != nil {
		return nil, err
	}
	m := &mirror{world: w, observer: observer, asked: map[*peer.Conn]bool{}}
	m.readRef = m.ref
	w.mirror, w.local = m, &Client{world: w}
	if r.Registered(callWelcome) {
		return nil, errors.New("replica: this RPC already has a client world")
	}
	err = errors.Join(
		r.Register(callInvite, m.onInvite), r.Register(callWelcome, m.onWelcome),
		r.Register(callSync, m.onSync), r.Register(callUpdate, m.onUpdate))
	if err != nil {
		return nil, err
	}
	r.OnConnect(m.ask)
	r.OnDisconnect(func(conn *peer.Conn, cause error) {
		if delete(m.asked, conn); conn == m.conn {
			m.leave(cause)
		}
	})
	return w, nil
}

// serverless reports whether the client is free to join a server.
func (m *mirror) serverless() bool { return m.conn == nil || m.conn.Context().Err() != nil }

func (m *mirror) ask(conn *peer.Conn) {
	w := m.world
	if _, asked := m.asked[conn]; asked || !m.serverless() || conn.Context().Err() != nil {
		return
	}
	m.asked[conn], w.sealed = false, true
	if err := newLink(w.rpc, conn).ordered.Call(callJoin, protocolVersion, m.observer, w.schemas(), w.loadTable()); err != nil {
		m.refuse(conn, fmt.Errorf("the client cannot ask to join: %w", err))
	}
}

func (m *mirror) onInvite(caller *rpc3.Caller) {
	if conn := caller.Conn(); conn != nil && !m.asked[conn] && m.serverless() {
		delete(m.asked, conn)
		m.ask(conn)
		m.asked[conn] = true
	}
}

func (m *mirror) refuse(conn *peer.Conn, err error) {
	if conn.Context().Err() == nil {
		m.world.log(slog.LevelError, "replica: disconnected from the server", "addr", conn.RemoteAddr(), "error", err)
		_ = conn.CloseWithReason("replica: " + err.Error()) // it fails only if the connection has ended already
	}
}

// fail ends a session whose server has broken the protocol.
func (m *mirror) fail(err error) {
	m.failed, m.events = true, nil
	m.refuse(m.conn, err)
}

func (m *mirror) onWelcome(caller *rpc3.Caller, id, tick uint64, start int64, types []*schema.Type) {
	conn := caller.Conn()
	if _, asked := m.asked[conn]; !asked {
		return
	}
	if !m.serverless() {
		m.refuse(conn, errors.New("the client has a server already"))
		return
	}
	if m.conn != nil {
		m.leave(context.Cause(m.conn.Context()))
	}
	m.begin(conn, id, tick, start, types)
}

func (m *mirror) begin(conn *peer.Conn, id, tick uint64, start int64, types []*schema.Type) {
	w := m.world
	m.session = session{link: newLink(w.rpc, conn), start: time.Unix(0, start), tick: tick, owners: map[uint64]*Client{}}
	w.local.id, w.local.conn = id, conn
	err := m.adopt(types)
	if err == nil && id <= hostID {
		err = fmt.Errorf("%d is not a client's ID", id)
	}
	if err == nil {
		err = m.reload()
	}
	if err != nil {
		m.fail(err)
	}
	m.runEvents()
}

// adopt learns the server's types.
func (m *mirror) adopt(types []*schema.Type) error {
	if err := validateSchemas(types); err != nil {
		return err
	}
	for _, t := range types {
		if m.observer {
			m.types = append(m.types, &objectType{Type: t})
			continue
		}
		i := slices.IndexFunc(m.world.types, func(own *objectType) bool { return own.Name == t.Name })
		if i < 0 {
			return fmt.Errorf("the server has a type %.64q that the client has not registered", t.Name)
		}
		m.types = append(m.types, m.world.types[i])
	}
	return nil
}

// leave ends the session.
func (m *mirror) leave(cause error) {
	w, answers := m.world, m.answers
	var nodes []*Node
	for n := range w.nodes.all() {
		if n.kind == RunTimeNode {
			nodes = append(nodes, n)
		}
	}
	m.remove(nodes)
	for _, n := range w.loaded {
		if !n.gone {
			m.setOwner(n, 0, false)
		}
		for _, o := range n.objects {
			o.handle = -1
		}
	}
	m.session = session{}
	w.local.id, w.local.conn, w.local.synced = 0, nil, false
	m.runEvents()
	for _, a := range answers {
		w.protect(func() { a.finish(nil, cause) })
	}
}

func (m *mirror) step() {
	if m.serverless() {
		for _, conn := range m.world.rpc.Conns() {
			m.ask(conn)
		}
		return
	}
	m.work = 0
	m.acknowledge()
}

func (m *mirror) acknowledge() {
	if m.failed || m.batches == 0 && !m.updates {
		return
	}
	target := m.loose
	if m.batches > 0 {
		// The server repeats a lost update until it hears of it, but never a batch.
		target = target.Reliability(peer.Reliable)
	}
	if target.Call(callAck, m.confirmed, m.window.Latest, ^m.window.Earlier) == nil {
		m.batches, m.updates, m.reported = 0, false, m.window.Latest
	}
}

func (m *mirror) isServer(caller *rpc3.Caller) bool {
	return m.conn != nil && caller.Conn() == m.conn && !m.failed
}

func (m *mirror) fromServer(caller *rpc3.Caller) error {
	if !m.isServer(caller) {
		return errors.New("only this client's server may make the call")
	}
	return nil
}

// route returns how to send a server call, and its arguments.
func (m *mirror) route(inv *invocation) (rpc3.Target, []any, error) {
	w := m.world
	if err := w.checkCaller(inv.object, inv.call, m.conn); err != nil {
		return rpc3.Target{}, nil, err
	}
	target := m.ordered
	if inv.call.unreliable {
		target = m.loose
	}
	args, err := w.hiding(&inv.message, func(id netid.ID) bool {
		o := w.objects[id]
		return o == nil || o.node.kind != LocalNode
	})
	return target.OnID(inv.object.id), args, err
}

// answer passes on the result of a call that was made on conn, once the batch that it needs has been applied.
func (m *mirror) answer(conn *peer.Conn, r reply, err error, finish func(codec.Raw, error)) {
	switch {
	case err == nil && conn != m.conn:
		finish(nil, context.Cause(conn.Context()))
	case err == nil && r.After > m.confirmed:
		m.answers = append(m.answers, answer{r, finish})
	default:
		finish(r.Value, err)
	}
}

func (m *mirror) releaseAnswers() {
	answers := m.answers
	m.answers = nil
	for _, a := range answers {
		m.world.protect(func() { m.answer(m.conn, a.reply, nil, a.finish) })
	}
}

func (m *mirror) runEvents() {
	events := m.events
	m.events = nil
	m.world.run(events)
	if clear(events); m.events == nil && cap(events) <= 1024 {
		m.events = events[:0]
	}
}
