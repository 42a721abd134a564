// Package mirror is the client's side of replication. It joins a server, applies
// that server's batches and updates to the world, and acknowledges them.
//
// Nothing that a server sends is trusted. What breaks the format, or would take
// more memory or time than the limits allow, ends the connection with the reason.
package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/presence"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/rpc3"
)

// A Mirror keeps a client's world as its server says, through one server after another.
type Mirror struct {
	// Newest is the latest version of the protocol that it asks for.
	Newest protocol.Version

	world     *model.World
	rpc       *rpc3.RPC
	linger    time.Duration
	applicant applicant
	asked     map[*peer.Conn]bool // the connections that it has asked to join, and whether they invited it to
	strays    []string
	store     store
	session   *Session  // nil while it has no server; one that has ended while the client is away
	lostAt    time.Time // when it went away
	counts    model.Counts
	tickedAt  time.Time
}

// New makes w a client's world on r. An observer takes its types from the server.
// Any other keeps its objects for linger after it has lost its connection.
func New(w *model.World, r *rpc3.RPC, observer bool, linger time.Duration) (*Mirror, error) {
	if r.Registered(protocol.CallWelcome) {
		return nil, errors.New("replica: this RPC already has a client world")
	}
	m := &Mirror{Newest: protocol.V2, world: w, rpc: r, linger: linger, asked: map[*peer.Conn]bool{}, store: newStore(w)}
	m.applicant = applicant{world: w, observer: observer, lingers: linger > 0 && !observer}
	err := errors.Join(
		r.Register(protocol.CallInvite, m.onInvite), r.Register(protocol.CallTable, m.onTable),
		r.Register(protocol.CallWelcome, m.onWelcome),
		r.Register(protocol.CallSync, m.onSync), r.Register(protocol.CallUpdate, m.onUpdate),
		r.Register(protocol.CallValues, m.onValues))
	if err != nil {
		return nil, err
	}
	r.OnConnect(m.ask)
	r.OnDisconnect(func(conn *peer.Conn, cause error) {
		delete(m.asked, conn)
		if m.session != nil && conn == m.session.Conn {
			m.lose(cause)
		}
	})
	hooks := rpchook.Of(r)
	hooks.ClaimFailures(m.onFailure)
	hooks.AfterPoll(m.afterPoll)
	return m, nil
}

// Observer reports whether the client is one.
func (m *Mirror) Observer() bool { return m.applicant.observer }

// MayStray says that a server call is unreliable, so that it is no error if its object has gone when it arrives.
func (m *Mirror) MayStray(function string) { m.strays = append(m.strays, function) }

// Session returns what the client knows of its present server, or nil.
func (m *Mirror) Session() *Session { return m.session }

// Serverless reports whether the client is free to join a server.
func (m *Mirror) Serverless() bool { return m.session == nil || m.session.Ended() }

// Tick acknowledges what has been applied, or looks for a server.
func (m *Mirror) Tick() {
	m.tickedAt = time.Now()
	if m.world.Local.Away && time.Since(m.lostAt) >= m.linger {
		m.Leave(context.Cause(m.session.Conn.Context()))
	}
	if m.Serverless() {
		for _, conn := range m.rpc.Conns() {
			m.ask(conn)
		}
		return
	}
	m.store.work = 0
	if !m.session.failed {
		m.session.acks.tick()
	}
}

// afterPoll ends a Poll. It acknowledges in place of a program that has stopped
// ticking, which the server would otherwise take to have stopped reading.
func (m *Mirror) afterPoll() {
	s := m.session
	if s == nil {
		return
	}
	s.receiver.endPoll()
	if !s.failed && s.acks.owed() && time.Since(m.tickedAt) > 2*protocol.AckInterval {
		s.acks.tick()
	}
}

// CurrentTick returns the tick of the latest state that has arrived.
func (m *Mirror) CurrentTick() uint64 {
	if m.session == nil {
		return 0
	}
	return m.session.tick
}

// Time estimates how long the server's world has run. It is 0 while there is no server.
func (m *Mirror) Time() time.Duration {
	if m.session == nil {
		return 0
	}
	return m.session.clock.read()
}

// Counts returns what the client has received.
func (m *Mirror) Counts() model.Counts { return m.counts }

// Stamps returns when o had the values that it holds, and the latest tick at which it is known to have had them still.
func (m *Mirror) Stamps(o *model.Object) (from, through model.Stamp) {
	if m.session == nil {
		return from, through
	}
	return m.session.stamps(o)
}

func later(a, b model.Stamp) model.Stamp {
	if b.Tick > a.Tick {
		return b
	}
	return a
}

// Loaded takes in a load-time node whose loading has ended.
func (m *Mirror) Loaded(n *model.Node) error {
	for _, o := range n.Objects {
		m.world.Scanner.Scan(&o.Shadow, model.LoadVersion)
	}
	m.world.Seal(n, model.LoadVersion)
	return m.store.adopt(n)
}

// ask asks to join the server behind conn, unless the client has one.
func (m *Mirror) ask(conn *peer.Conn) {
	w := m.world
	if _, asked := m.asked[conn]; asked || !m.Serverless() {
		return
	}
	m.asked[conn] = false
	link := protocol.NewLink(m.rpc, conn)
	if link.Ended() {
		return // a server that closed at once may still have sent a welcome
	}
	w.Sealed = true
	var err error
	if m.Newest == protocol.V1 || transport.Of(conn).WireVersion() < 2 {
		err = m.applicant.join(link)
	} else {
		err = m.applicant.hello(link)
	}
	if errors.Is(err, peer.ErrClosed) { // sends fail a moment before the context ends
		_ = conn.Close() // in case only an interceptor said so
	} else if err != nil {
		refuse(w, conn, fmt.Errorf("the client cannot ask to join: %w", err))
	}
}

func (m *Mirror) onInvite(caller *rpc3.Caller) {
	if conn := caller.Conn(); conn != nil && !m.asked[conn] && m.Serverless() {
		delete(m.asked, conn)
		m.ask(conn)
		m.asked[conn] = true
	}
}

func (m *Mirror) onTable(caller *rpc3.Caller, from int) ([]protocol.LoadEntry, error) {
	if _, asked := m.asked[caller.Conn()]; !asked {
		return nil, errors.Forbidden
	}
	return m.world.Table.Entries(from, protocol.TableBlock, m.applicant.requiredEdition()), nil
}

// onFailure leaves a server that could not take one of replication's own calls.
func (m *Mirror) onFailure(conn *peer.Conn, failure *errors.Remote) (claimed bool) {
	if failure.Code == errors.ObjectDoesNotExist && slices.Contains(m.strays, failure.Function) {
		return true
	}
	_, asked := m.asked[conn]
	joining := failure.Function == protocol.CallJoin || failure.Function == protocol.CallHello
	// A server that has no world yet invites the client when it has.
	if !asked || !joining && failure.Function != protocol.CallAck || joining && failure.Code == errors.FunctionNotRegistered {
		return false
	}
	refuse(m.world, conn, fmt.Errorf("the server could not take the client's call: %w", failure))
	return true
}

// refuse closes a connection to a server, and tells it why.
func refuse(w *model.World, conn *peer.Conn, err error) {
	if conn.Context().Err() == nil {
		w.Log(slog.LevelError, "replica: disconnected from the server", "addr", conn.RemoteAddr(), "error", err)
		_ = conn.CloseWithReason("replica: " + err.Error()) // it fails only if the connection has ended already
	}
}

// A Welcome is a server's answer to a client that may join.
type Welcome struct {
	ID, Tick uint64
	Start    int64 // of the server's world, in nanoseconds of Unix time on its clock
	Types    []*schema.Type
	Terms    *protocol.Terms // nil in version 1
}

func (m *Mirror) onWelcome(caller *rpc3.Caller, id, tick uint64, start int64, types []*schema.Type, terms ...protocol.Terms) {
	conn, welcome := caller.Conn(), Welcome{ID: id, Tick: tick, Start: start, Types: types}
	if len(terms) > 0 {
		welcome.Terms = &terms[0]
	}
	if _, asked := m.asked[conn]; !asked || !m.applicant.suits(&welcome) {
		return
	}
	if !m.Serverless() {
		refuse(m.world, conn, errors.New("the client has a server already"))
		return
	}
	if m.session != nil {
		m.lose(context.Cause(m.session.Conn.Context()))
	}
	if m.session != nil && (welcome.Terms == nil || welcome.Terms.Epoch != m.session.epoch) {
		m.Leave(context.Cause(m.session.Conn.Context()))
	}
	m.Begin(conn, &welcome)
}

// Begin starts a session, and reports whether the welcome was in order. If the
// client is away, the session is with the same world, and takes over its objects.
func (m *Mirror) Begin(conn *peer.Conn, welcome *Welcome) bool {
	w, local, earlier, earlierID := m.world, m.world.Local, m.session, m.world.Local.ID
	s, presence := newSession(m, conn, welcome), model.Joined
	if earlier != nil && welcome.ID == earlierID {
		presence, s.joined = model.Returned, true
	} else if earlier != nil {
		m.tellLeft(context.Cause(earlier.Conn.Context()))
	}
	m.session, w.Sealed = s, true
	local.ID, local.Conn, local.Away = welcome.ID, conn, false
	err := s.adopt(welcome, &m.applicant)
	switch {
	case earlier != nil:
		s.inherit(earlier, earlierID)
	case err == nil:
		err = m.store.reload(local.Edition)
	}
	if err != nil {
		s.fail(err)
		return false
	}
	m.applicant.keepToken(conn, welcome)
	m.store.announce()
	if !m.Observer() {
		s.joined = true
		w.Game.Presence(local, presence, nil)
	}
	return true
}

// lose takes the end of the session's connection. The client is then away, or has left.
func (m *Mirror) lose(cause error) {
	s, local := m.session, m.world.Local
	if local.Away {
		return
	}
	s.receiver.endPoll()
	if !m.applicant.lingers || s.epoch == 0 || s.failed || !presence.Lost(cause) {
		m.Leave(cause)
		return
	}
	local.Away, local.Synced, m.lostAt = true, false, time.Now()
	s.failAnswers(cause)
	m.world.Game.Presence(local, model.WentAway, nil)
}

func (m *Mirror) tellLeft(cause error) {
	m.world.Local.Away = false
	if m.session.joined {
		m.world.Game.Presence(m.world.Local, model.Left, cause)
	}
}

// Leave ends the session.
func (m *Mirror) Leave(cause error) {
	w, s := m.world, m.session
	s.receiver.endPoll()
	m.tellLeft(cause)
	s.tree.clear()
	m.session = nil
	m.store.held = 0
	w.Local.ID, w.Local.Conn, w.Local.Synced, w.Local.Edition = 0, nil, false, nil
	m.store.announce()
	s.failAnswers(cause)
}

// SessionOf returns the session, if the call has come from its server and that has kept to the protocol.
func (m *Mirror) SessionOf(caller *rpc3.Caller) *Session {
	if s := m.session; s != nil && caller.Conn() == s.Conn && !s.failed {
		return s
	}
	return nil
}

func (m *Mirror) onSync(caller *rpc3.Caller, data []byte, more bool) {
	if s := m.SessionOf(caller); s != nil {
		s.TakeBatches(data, more)
	}
}

func (m *Mirror) onUpdate(caller *rpc3.Caller, data []byte) {
	if s := m.SessionOf(caller); s != nil { // it is no error if not: the update may have overtaken the welcome
		s.TakeUpdate(data)
	}
}

func (m *Mirror) onValues(caller *rpc3.Caller, data []byte) (applied bool) {
	s := m.SessionOf(caller)
	if s == nil {
		return false
	}
	s.counts.ReliableBytes += uint64(len(data))
	s.receiver.reader.Reset(s.version, data)
	applied, err := s.receiver.apply()
	if err != nil {
		s.fail(err)
		return false
	}
	s.receiver.announce()
	return applied
}
