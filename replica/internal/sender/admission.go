package sender

import (
	"context"
	"fmt"
	"slices"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shape"
	"github.com/farcall/farcall/rpc3"
)

// maxEditions bounds how many a server remembers, as clients choose them.
const maxEditions = 64

// admission judges the connections that ask to join, and welcomes them.
type admission struct {
	hub      *hub
	door     *door
	editions map[string]*model.Edition // by their descriptions, so that the clients of one build share one
}

// An application is a request to join, of either version, that has been accepted.
type application struct {
	protocol.Hello
	version protocol.Version
	edition *model.Edition // nil for an observer
	// verified is the edition in which the load tables are equal, if that has less than edition.
	verified *model.Edition
}

// mayJoin spares the server from decoding one schema after another. A client
// asks twice if it is invited after asking.
func (a *admission) mayJoin(caller *rpc3.Caller) error {
	if caller.Conn() == nil {
		return errors.New("only a connection can join")
	}
	f := a.door.feedOf(caller.Conn())
	f.joins++
	if f.joins > 2 {
		return errors.New("this connection has asked to join already")
	}
	return nil
}

// applicant returns the caller's feed, or nil if it has joined already or cannot.
func (a *admission) applicant(caller *rpc3.Caller, observer bool) *feed {
	f := a.door.feedOf(caller.Conn())
	switch {
	case f.state == welcomed || f.state == streaming || f.departed || f.joined:
		return nil
	case f.state == stopped && !observer:
		f.stop(fmt.Sprintf("more than %d MiB of calls were made before the client joined", maxHeld>>20))
		return nil
	}
	return f
}

func (a *admission) onJoin(caller *rpc3.Caller, version int, observer bool, types []*schema.Type, table []protocol.LoadEntry) {
	w, f := a.hub.world, a.applicant(caller, observer)
	app := application{Hello: protocol.Hello{Observer: observer}, version: protocol.V1}
	var err error
	switch {
	case f == nil:
		return
	case version != int(protocol.V1):
		err = fmt.Errorf("the server speaks version 1 of %s, and the client version %d", protocol.CallJoin, version)
	case !observer:
		if app.edition, err = a.editionOf(shape.Shared, types); err == nil {
			err = model.MatchEntries(0, w.Table.Entries(0, len(w.Table.Nodes), app.edition), table, w.Types.Schemas(), types)
		}
	}
	if err == nil {
		err = schema.CheckWire1(a.describe(app.edition))
	}
	if err != nil {
		f.refuse(protocol.CallJoin, err)
		return
	}
	a.welcome(f, &app)
}

func (a *admission) onHello(caller *rpc3.Caller, hello protocol.Hello) {
	f := a.applicant(caller, hello.Observer)
	if f == nil {
		return
	}
	app := application{Hello: hello, version: protocol.V2}
	if hello.Learns {
		app.Types, app.Optional = a.hub.world.Types.Schemas(), false
	}
	if !hello.Observer {
		var err error
		if app.edition, err = a.editionOf(shape.Shared, app.Types); err != nil {
			f.refuse(protocol.CallHello, err)
			return
		}
		if !hello.Learns && !a.checkTable(&app) {
			a.refuseTable(f, &app)
			return
		}
	}
	a.welcome(f, &app)
}

// editionOf returns what the world has in common with a client's types.
func (a *admission) editionOf(scope shape.Scope, types []*schema.Type) (*model.Edition, error) {
	if err := model.ValidateSchemas(types); err != nil {
		return nil, err
	}
	e, err := model.NewEdition(scope, a.hub.world.Types.Schemas(), types)
	if err != nil {
		return nil, err
	}
	var key []byte
	if e.Partial {
		if key, err = codec.Marshal(e.Descriptions()); err != nil {
			return nil, err
		}
	}
	if !a.hub.world.Sealed { // more types and load-time nodes may yet come
		a.editions = nil
	}
	if known := a.editions[string(key)]; known != nil {
		return known, nil
	}
	if a.editions == nil || len(a.editions) == maxEditions {
		a.editions = map[string]*model.Edition{}
	}
	a.editions[string(key)] = e
	return e, nil
}

// checkTable reports whether the client has loaded what the server has. If the
// two differ only in what the client calls optional, it is sent those values.
func (a *admission) checkTable(app *application) bool {
	table := &a.hub.world.Table
	if slices.Equal(app.Table, table.Checksums(app.edition)) {
		return true
	}
	if !app.Optional {
		return false
	}
	var err error
	app.verified, err = a.editionOf(shape.Required, app.Types)
	return err == nil && slices.Equal(app.RequiredTable, table.Checksums(app.verified))
}

// refuseTable asks for the first block of the client's load table that differs, so as to name the node.
func (a *admission) refuseTable(f *feed, app *application) {
	w, edition, theirs := a.hub.world, app.edition, app.Table
	if app.verified != nil {
		edition, theirs = app.verified, app.RequiredTable
	}
	own, block := w.Table.Checksums(edition), 0
	for block < min(len(own), len(theirs)) && own[block] == theirs[block] {
		block++
	}
	from := block * protocol.TableBlock
	refuse := func(entries []protocol.LoadEntry, err error) {
		reason := fmt.Errorf("the load table differs on the client, at node %d or soon after", from)
		if err == nil {
			if difference := model.MatchEntries(from, w.Table.Entries(from, protocol.TableBlock, edition), entries, w.Types.Schemas(), app.Types); difference != nil {
				reason = difference
			}
		}
		if !f.departed {
			f.refuse(protocol.CallHello, reason)
		}
	}
	if err := rpc3.InvokeAsync(context.Background(), f.stream.Ordered, protocol.CallTable, refuse, from); err != nil {
		refuse(nil, err)
	}
}

// describe returns the types of an edition, or all of the world's for nil.
func (a *admission) describe(e *model.Edition) []*schema.Type {
	if e == nil {
		return a.hub.world.Types.Schemas()
	}
	return e.Descriptions()
}

func (a *admission) welcome(f *feed, app *application) {
	h := a.hub
	h.world.Sealed = true
	presence := model.Joined
	if h.cfg.Linger > 0 && !app.Observer {
		f, presence = a.door.seat(f, app.Token)
	}
	if f.departed {
		return
	}
	// What was held is in the server's own form, and for a client that has the load table.
	var calls []Call
	if app.Observer || app.Learns || app.edition.Partial {
		calls = f.stream.lobby.calls()
		f.forget()
	}
	if app.MaxSize > 0 {
		f.limit(max(app.MaxSize, protocol.MinMaxSize))
	}
	f.state, f.version, f.observer, f.joined = welcomed, app.version, app.Observer, !app.Observer
	f.client.Edition, f.verified = app.edition, app.verified
	f.unloaded = app.Observer || app.Learns
	a.door.welcomed = append(a.door.welcomed, f)
	f.stream.open(a.welcomeArgs(f, app))
	Courier{h}.redeliver(f, calls)
	if f.joined {
		h.world.Game.Presence(f.client, presence, nil)
	}
}

// lacksSomeOf reports whether a client's types, which have been accepted, have more than the world's.
func (a *admission) lacksSomeOf(types []*schema.Type) bool {
	theirs, err := model.NewEdition(shape.Shared, types, a.hub.world.Types.Schemas())
	return err != nil || theirs.Partial
}

func (a *admission) welcomeArgs(f *feed, app *application) []any {
	types := a.describe(app.edition)
	fewer := !app.Observer && app.Optional && a.lacksSomeOf(app.Types)
	if !app.Observer && !fewer {
		for i, t := range types {
			types[i] = &schema.Type{Name: t.Name}
		}
	}
	if app.version == protocol.V1 {
		return f.welcomeArgs(schema.ForWire1(types))
	}
	terms := f.terms()
	terms.Fewer = fewer
	if app.Learns {
		types, terms.Guide = a.hub.world.Game.Guide()
	}
	if f.place != nil {
		terms.Token = f.place.token
	}
	if app.Lingers {
		terms.Epoch = a.hub.clock.epoch
	}
	return append(f.welcomeArgs(types), terms)
}

func (f *feed) welcomeArgs(types []*schema.Type) []any {
	c := &f.hub.clock
	return []any{f.client.ID, c.Tick, c.wallStart(), types}
}

func (f *feed) terms() protocol.Terms {
	c := &f.hub.clock
	return protocol.Terms{World: c.worldID(), Time: c.read()}
}

// unaskedWelcome returns the arguments of a welcome that the client checks for itself, or nil if it cannot.
func (f *feed) unaskedWelcome() []any {
	if f.updates.transport.WireVersion() < 2 {
		return nil
	}
	w, terms := f.hub.world, f.terms()
	terms.Unasked, terms.Table = true, w.Table.Checksums(nil)
	return append(f.welcomeArgs(w.Types.Schemas()), terms)
}
