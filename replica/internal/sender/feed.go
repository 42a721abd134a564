package sender

import (
	"log/slog"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/internal/warm"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/interest"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shadow"
)

type feedState uint8

const (
	waiting   feedState = iota // for the client to join; calls are held for it
	welcomed                   // a coming Tick starts the stream
	streaming                  // each Tick serves it
	stopped                    // it has gone, was refused, or did not join in time
)

// A feed is all that a server knows of one client. It ties together parts that each have one job.
type feed struct {
	touched  warm.List // by a tick
	hub      *hub
	state    feedState
	version  protocol.Version // 1 until the client says otherwise
	observer bool
	unloaded bool // it has loaded nothing, so it is sent load-time nodes as run-time ones
	isBusy   bool // it is in hub.busy

	views   interest.Views // what it has
	updates updates        // the values on their way
	ledger  ledger         // the batches on their way
	stream  stream         // how batches and calls get to it
	bypass  bypass         // how large values get past its calls
	plan    plan           // its next batch
	backlog backlog        // what waits for a later one

	client   *model.Client
	viewer   *interest.Viewer // what it should have
	place    *place           // nil unless it may come back
	verified *model.Edition   // what it is known to have loaded, if that is less than its edition
	joined   bool             // the game has been told of the client
	departed bool
	joins    int
}

// forget drops all that the client has, or was to have.
func (f *feed) forget() {
	f.views.Clear()
	f.viewer.Reset()
	f.plan, f.backlog, f.ledger = plan{feed: f}, backlog{feed: f}, ledger{}
	f.stream.discard()
}

// markBusy has Tick look at the client's plan and backlog.
func (f *feed) markBusy() {
	if !f.isBusy {
		f.isBusy = true
		f.hub.busy = append(f.hub.busy, f)
	}
}

func (f *feed) hasWork() bool {
	return f.state == streaming && (f.backlog.pending() || f.backlog.behind || !f.ledger.settled())
}

// stop disconnects the client.
func (f *feed) stop(reason string) { f.close(peer.ErrClosed, reason) }

// refuse disconnects a client whose build does not fit the world. call is the one with which it asked to join.
func (f *feed) refuse(call string, err error) {
	f.hub.hooks.Observers().Refused(transport.Refusal{
		Stage: transport.AtWorld, Conn: f.stream.Conn, Function: call, Cause: &peer.CloseError{Err: peer.ErrWrongVersion, Reason: err.Error()},
	})
	f.close(peer.ErrWrongVersion, err.Error())
}

func (f *feed) close(kind error, reason string) {
	f.state = stopped
	f.stream.discard()
	f.hub.world.Log(slog.LevelWarn, "replica: a client was disconnected", "addr", f.stream.Conn.RemoteAddr(), "reason", reason)
	f.updates.transport.CloseWith(&peer.CloseError{Err: kind, Reason: "replica: " + reason})
}

// form returns what the client has of o's type, or nil if it has all of it.
func (f *feed) form(o *model.Object) *schema.Type { return f.client.Edition.Form(o.Type) }

// regular reports whether the client has an object as most do: as a bystander, in the server's own form.
func (f *feed) regular(v *interest.View) bool {
	return !v.Paused && !v.Oversize && !v.Unbound && audienceKey(v) == regular && f.form(v.Object) == nil
}

// preloaded reports whether the client made n itself.
func (f *feed) preloaded(n *model.Node) bool { return n.Load != nil && !f.unloaded }

// Wanted implements [interest.Listener].
func (f *feed) Wanted(n *model.Node) {
	if f.views.Has(n) { // its removal is planned, and will now bring it up to date instead
		f.regained(n)
	}
	f.backlog.await(n)
}

// Unwanted implements [interest.Listener].
func (f *feed) Unwanted(n *model.Node) {
	if f.views.Has(n) {
		f.plan.remove(n)
	}
}

// changed takes a change of the owner or parent of a node that the client has.
// One that keeps up hears each. One that is behind is told, in its turn, how the node stands then.
func (f *feed) changed(e model.Event) {
	n := e.Node
	if f.state == streaming && !f.backlog.behind {
		if f.restoresRole(e) {
			f.regained(n)
		}
		f.plan.change(e)
		return
	}
	f.backlog.markStale(n)
	const roles = schema.FirstCustom - 1
	for _, o := range n.Objects {
		v, handle := f.views.Of(o)
		f.restrict(handle, (v.Audience&^roles|f.viewer.Role(n))&(o.Type.Tests|schema.Present))
	}
}

// restrict takes the conditions that the client now meets for an object. Updates
// leave out at once what it may no longer see. The rest needs a batch.
func (f *feed) restrict(handle uint32, audience schema.Audience) {
	v := f.views.At(handle)
	if v.Paused {
		audience &= v.Audience
	}
	if audience != v.Told || audience != v.Audience {
		v.Audience &= audience
		f.views.Irregular.Add(int(handle))
		f.backlog.markStale(v.Object.Node)
	}
}

// delta asks for what an update must carry to bring a view up to date.
func (f *feed) delta(handle uint32) shadow.Delta {
	v := f.views.At(handle)
	return shadow.Delta{
		Version: f.hub.clock.Version, Base: f.views.Baselines[handle].Base, Since: v.Since,
		Audience: v.Audience, Had: v.Audience, Client: f.client.Slot, Names: names{f}, Form: f.form(v.Object),
	}
}

// names says which objects a client may hear of, and by what name. It is a [shadow.Namer].
type names struct{ feed *feed }

// Knows implements [shadow.Namer].
func (n names) Knows(id netid.ID) bool { return n.ref(id) != protocol.Ref{} }

// ArrivedAfter implements [shadow.Namer].
func (n names) ArrivedAfter(id netid.ID, version uint64) bool {
	f := n.feed
	o := f.hub.world.Object(id)
	if o == nil || o.Gone() || f.preloaded(o.Node) || !f.viewer.Wanted(o.Node) {
		return false
	}
	v, _ := f.views.Of(o)
	return v != nil && v.Since > version
}

// WriteRef implements [shadow.Namer].
func (n names) WriteRef(w *bitio.Writer, id netid.ID) { n.ref(id).Write(w) }

func (n names) ref(id netid.ID) protocol.Ref {
	w := n.feed.hub.world
	switch o := w.Object(id); {
	case o == nil && id != 0 && w.Exists(id):
		return protocol.ByID(id) // it is not replicated
	case o == nil || o.Gone():
		return protocol.Ref{}
	default:
		return n.refTo(o)
	}
}

func (n names) refTo(o *model.Object) protocol.Ref {
	f := n.feed
	if f.preloaded(o.Node) {
		return protocol.ByID(o.ID)
	}
	if v, handle := f.views.Of(o); v != nil && f.viewer.Wanted(o.Node) {
		return protocol.ByHandle(handle)
	}
	return protocol.Ref{}
}
