package replica

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/schema"
)

// Callbacks lists the methods by which the head of a node hears about it. A
// type declares those it wants, and [Register] checks their signatures.
//
// On a client, a new node hears LoadNode, NodeItems, the notifications of its
// initial values, and NodeSpawned, in that order. Its role, owner and parent are
// there from the first; its fields from the notifications on.
type Callbacks interface {
	// SaveNode returns data for LoadNode. The server calls it each time it sends
	// a run-time node to a client. It must not change the world.
	SaveNode(n *Node, to *Client) []byte
	// LoadNode is given that data on the client.
	LoadNode(n *Node, data []byte)
	// NodeItems makes a run-time node's items on the client, of the same types
	// and in the same order as the server's. Without it they are zero values.
	NodeItems(n *Node) []netid.Networked
	// NodeSpawned runs on every machine once the node is whole.
	NodeSpawned(n *Node)
	// NodeMoved runs on every machine when the node has a new parent.
	NodeMoved(n *Node, oldParent *Node)
	// NodeOwnerChanged runs on every machine when the node has a new owner.
	NodeOwnerChanged(n *Node, oldOwner *Client)
	// NodeDestroyed runs when the node is despawned, and on a client when it
	// stops being relevant or the server is lost; [Node.Ending] says which.
	// Children hear it first.
	NodeDestroyed(n *Node)
	// ReplicatedEvent hears of each notifying field of its object, which may also
	// be an item, after the field's own method.
	ReplicatedEvent(field string)
}

// A TypeOption declares a call on a type, or makes the type optional.
type TypeOption struct {
	call     call
	optional bool
}

// Optional lets the other end's build lack the type. To a client that lacks it,
// no node with a head or item of the type is relevant. Since not every client can
// load such a node, it is a run-time node even in [World.Load].
func Optional() TypeOption { return TypeOption{optional: true} }

// Register makes the struct T, which embeds netid.Object, replicable under the
// name. Server and client register the same types, in any order, before their
// first Poll or Tick. A client whose types differ in more than what is optional
// is disconnected with peer.ErrWrongVersion.
//
// A field is replicated if it has a rep tag, with any of these options:
//
//	owner           only the node's owner has it
//	skipowner       all but the owner have it
//	autonomous      only a client whose role is AutonomousProxy has it
//	simulated       only a client whose role is SimulatedProxy has it
//	if=Method       only a client for which func (*T) Method(*Client) bool is true has it
//	optional        the other end's build may lack it; a member of a struct can have this tag too
//	initial         it is sent with the node, and never again
//	initialorowner  it is sent with the node, and its changes go to the owner
//	notify=Method   on clients, func (*T) Method(old V) or func (*T) Method() hears of a change
//	notify          only ReplicatedEvent hears of it
//	always          the notification runs for each update, even if the client has that value
//	added=Method    on clients, Method hears of each element that a map or slice gains; likewise changed= and removed=
//	quant=STEP      its floats are rounded to a multiple of STEP
//	min=A,max=B     with quant: they are clamped, and take only the bits that the range needs
//	angle=BITS      its floats are radians that wrap, of so many bits each
//	quaternion=BITS it is a unit quaternion, of so many bits for each of three components
func Register[T any](w *World, name string, opts ...TypeOption) error {
	if err := w.register(reflect.TypeFor[T](), name, opts); err != nil {
		return fmt.Errorf("replica: register %s as %q: %w", reflect.TypeFor[T](), name, err)
	}
	return nil
}

func (w *World) register(goType reflect.Type, name string, opts []TypeOption) error {
	pointer, types := reflect.PointerTo(goType), &w.model.Types
	switch {
	case w.mirror != nil && w.mirror.Observer():
		return errors.New("an observer takes its types from the server; use NewClient")
	case w.model.Sealed:
		return errors.New("the types have been compared with the other end; register before the first Poll or Tick")
	case name == "":
		return errors.New("the name is empty")
	case types.ByPointer(pointer) != nil:
		return fmt.Errorf("the type is already registered as %q", types.ByPointer(pointer).Name)
	case types.ByName(name) != nil:
		return errors.New("another type has this name")
	}
	compiled, err := schema.Compile(name, goType, reflect.TypeFor[*Client](), w.model.Dialect, w.model.Logger)
	if err != nil {
		return err
	}
	if err := checkCallbacks(pointer); err != nil {
		return err
	}
	calls, err := w.registerCalls(compiled, opts)
	if err != nil {
		return err
	}
	w.calls[types.Add(compiled)] = calls
	return nil
}

// registerCalls registers all of a type's calls with rpc3, or none, and lists them in t.
func (w *World) registerCalls(t *schema.Type, opts []TypeOption) (map[string]*call, error) {
	calls := map[string]*call{}
	for _, opt := range opts {
		if opt.optional {
			t.Optional = true
			continue
		}
		c := opt.call
		if calls[c.name] != nil {
			return nil, fmt.Errorf("call %q is declared twice", c.name)
		}
		if err := c.compile(t, w.rpc.Config()); err != nil {
			return nil, fmt.Errorf("call %q: %w", c.name, err)
		}
		calls[c.name] = &c
	}
	sorted := slices.SortedFunc(maps.Values(calls), func(a, b *call) int { return cmp.Compare(a.name, b.name) })
	for i, c := range sorted {
		if err := w.serve(c); err != nil {
			for _, done := range sorted[:i] {
				w.rpc.Unregister(done.function)
			}
			return nil, fmt.Errorf("call %q: %w", c.name, err)
		}
		t.Calls = append(t.Calls, c.describe(w.model.Dialect))
	}
	return calls, nil
}

func checkCallbacks(pointer reflect.Type) error {
	for want := range reflect.TypeFor[Callbacks]().Methods() {
		have := reflect.Zero(pointer).MethodByName(want.Name)
		if have.IsValid() && have.Type() != want.Type {
			return fmt.Errorf("method %s is a %s; declare it as a %s", want.Name, have.Type(), want.Type)
		}
	}
	return nil
}
