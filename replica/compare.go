package replica

import (
	"fmt"
	"slices"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/shadow"
)

// A Difference is something that a client has, and that is not what it is entitled to.
type Difference struct {
	ID   netid.ID
	Type string
	// Field is a field's name, or one of "(present)", "(owner)" and "(parent)".
	Field string
	// Want and Have are in the form of [FieldState.Value].
	Want, Have any
}

func (d Difference) String() string {
	return fmt.Sprintf("%s %d: %s is %#v, and should be %#v", d.Type, d.ID, d.Field, d.Have, d.Want)
}

// feedFor returns the feed of a client world in the same process, or nil.
func feedFor(server, client *World) *feed {
	if server.server == nil || client.mirror == nil || client.mirror.serverless() {
		return nil
	}
	s := server.server
	i := slices.IndexFunc(s.feeds.list, func(f *feed) bool { return f != nil && f.client.id == client.local.id })
	if i < 0 || s.start.UnixNano() != client.mirror.start.UnixNano() {
		return nil
	}
	return s.feeds.list[i]
}

// Settled reports, for tests, whether client has joined server and acknowledged
// all that server has to send it, so that more ticks alone would change
// nothing. It knows nothing of calls that are on their way. It must not
// run beside either world's loop.
func Settled(server, client *World) bool {
	f := feedFor(server, client)
	if f == nil || f.state != streaming || !f.client.synced || f.confirmed != f.lastBatch ||
		!f.log.Idle() || !f.dirty().Empty() || len(f.arrivals)+len(f.server.unreviewed)+len(f.server.departed) > 0 {
		return false
	}
	for n := range server.nodes.all() {
		if f.isRelevant(n) != f.has(n) {
			return false
		}
		if f.has(n) && slices.ContainsFunc(n.objects, f.hasNews) {
			return false
		}
	}
	return true
}

// hasNews reports whether a later Tick will find something to send about o.
func (f *feed) hasNews(o *object) bool {
	if v, _ := f.viewOf(o); v.audience != f.audience(o) || o.pace == once {
		return true
	}
	if !o.listed {
		return false
	}
	now := f.server.world.present(o)
	for i := range o.typ.Fields {
		if !now.Broken(i) && !o.shadow.Same(now, i) {
			return true
		}
	}
	return false
}

// Compare lists, for tests, where client's objects differ from what server's
// entitle it to at this moment: floats as quantised, hidden fields zero, pointers
// to absent objects nil. It leaves out initial fields that have changed since they
// were sent, and load-time nodes that are not relevant. A client that has not
// joined server is an error. It must not run beside either world's loop.
func Compare(server, client *World) ([]Difference, error) {
	f := feedFor(server, client)
	if f == nil || f.observer {
		return nil, errors.New("replica: the second world is not a client that has joined the first")
	}
	var list []Difference
	for n := range server.nodes.all() {
		if !f.isRelevant(n) {
			continue
		}
		for _, o := range n.objects {
			list = f.compare(list, o, client.objects[o.id])
		}
	}
	for n := range client.nodes.all() {
		head := n.head()
		if o := server.objects[head.id]; n.kind != LocalNode && (o == nil || !f.isPresent(o.id)) {
			list = append(list, Difference{head.id, head.typ.Name, "(present)", false, true})
		}
	}
	return list, nil
}

// isPresent reports whether the client should have the object.
func (f *feed) isPresent(id netid.ID) bool {
	w := f.server.world
	if o := w.objects[id]; o != nil {
		return f.preloaded(o.node) || f.isRelevant(o.node)
	}
	return w.exists(id)
}

func (f *feed) compare(list []Difference, o, copied *object) []Difference {
	check := func(field string, want, have any) {
		// As text, NaN equals NaN.
		if fmt.Sprintf("%#v", want) != fmt.Sprintf("%#v", have) {
			list = append(list, Difference{o.id, o.typ.Name, field, want, have})
		}
	}
	if check("(present)", true, copied != nil); copied == nil {
		return list
	}
	if n := o.node; o == n.head() {
		check("(owner)", n.owner.ID(), copied.node.owner.ID())
		check("(parent)", n.parentID(), copied.node.parentID())
	}
	server, client := f.server.world, copied.node.world
	now, have := server.present(o), client.present(copied)
	server.decoder.Allocated, client.decoder.Allocated = 0, 0
	audience := f.audience(o)
	v, _ := f.viewOf(o)
	// A pointer that the client has kept to a destroyed object must show.
	anyObject := func(id netid.ID) bool { return id != 0 }
	for i := range o.typ.Fields {
		def := &o.typ.Fields[i]
		var want *shadow.Object
		switch {
		case audience.Meets(def.Live), audience.Meets(def.Needs) && v != nil && o.shadow.ChangedAt(i) <= v.since && o.shadow.Same(now, i):
			want = now
		case def.Initial:
			continue
		default:
			want = server.present(newObject(nil, o.typ, o.typ.newValue()))
		}
		check(def.Name, want.Plain(server.decoder, i, f.isPresent), have.Plain(client.decoder, i, anyObject))
	}
	return list
}
