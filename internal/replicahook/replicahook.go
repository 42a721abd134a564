// Package replicahook is what sibling packages may ask of a *replica.World, beyond
// its exported methods. All but Hush belongs to the goroutine that ticks the world.
package replicahook

import (
	"reflect"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// Of returns the hooks of world, which is a *replica.World. Package replica sets
// it, as this package cannot import that one.
var Of func(world any) World

// Hush suspends the heartbeat of world, a server's *replica.World, so that
// farcalltest can see its links fall silent. Any goroutine may call it, and resume.
var Hush func(world any) (resume func())

// Trail is for how long after its last change a watched server goes on telling a
// client of each tick, so that the client can tell a stop from a loss in time.
const Trail = 150 * time.Millisecond

// A World is the hooks of one.
type World interface {
	// Watch gives the world its one watcher. It fails once the other end knows of the world.
	Watch(Watcher) error
	RPC() *rpc3.RPC
	// Protect runs a callback of the program's, and logs its panic.
	Protect(func())
	// Type returns the name and the replicated fields of a registered struct.
	Type(t reflect.Type) (name string, fields []Field, ok bool)
	// Loose describes a type that is not registered: a struct by its fields, whose
	// rep tags may say how floats are packed, and anything else as one field.
	Loose(t reflect.Type) ([]Field, error)
	// Object returns the hooks of a spawned object, or nil.
	Object(netid.Networked) Object
	// Progress says how far the server is known to have come.
	Progress() Progress
}

// Progress holds times of a server's ticks, counted from the start of its world.
// On the server all are that of the latest tick.
type Progress struct {
	World   int64         // tells the server's world from others; 0 on the server, and with no server that tells times
	Heard   time.Duration // the latest tick that any message has told of
	Through time.Duration // the latest of which every change has arrived
	// Applying is the tick of the batch or update whose callbacks are running, if InMessage.
	Applying  time.Duration
	InMessage bool
}

// A Field is a value in a struct that can be packed whole.
type Field struct {
	Name      string
	Signature string // of its packed form
	Index     []int  // for reflect.Value.FieldByIndex; empty for the value itself
	Lossy     bool   // packing rounds its floats
	Codec
}

// In returns the field in owner.
func (f *Field) In(owner reflect.Value) reflect.Value {
	if len(f.Index) == 0 {
		return owner
	}
	return owner.FieldByIndex(f.Index)
}

// A Codec packs values of one type into whole bytes. Equal values give equal bytes.
type Codec interface {
	// Append packs v. If visible is not nil, an object that it is false for is packed as nil.
	Append(dst []byte, v reflect.Value, visible func(netid.ID) bool) ([]byte, error)
	// Read unpacks the start of src, which is not trusted, into v. It makes each slice and map anew.
	Read(src []byte, v reflect.Value) (rest []byte, err error)
}

// An Object is the hooks of the head or an item of a node. Fields are numbered as [World.Type] lists them.
type Object interface {
	// Version returns a number that changes whenever one of the fields does in replication.
	Version(fields []int) uint64
	// Load sets v to the field's value as the server last sent it. What that does not send is as in the object.
	Load(field int, v reflect.Value)
	// Simulated reports whether its node was spawned so that no owner steers it.
	Simulated() bool
	// OwnerMayHave reports whether a server sends the field's changes to the client that steers the object.
	OwnerMayHave(field int) bool
	// OwnerCodec packs only those members of the field that the builds of the server
	// and the owner both have. It is nil if that is all of them.
	OwnerCodec(field int) Codec
	// Hold keeps a client's updates of the field out of the struct, or lets them in again.
	Hold(field int, held bool)
	// Notify runs the field's notifications, if it has any.
	Notify(field int, old reflect.Value)
}

// An Event is something that happens to a node.
type Event uint8

// The events.
const (
	Spawned Event = iota
	OwnerChanged
	Destroyed
)

// Motion is what package motion knows of one registered struct.
type Motion struct {
	Rate      int
	Smooth    bool         // its smooth tags count
	Input     reflect.Type // nil if it cannot be steered
	Signature string       // of the input
}

// A Watcher follows a world.
type Watcher interface {
	// Hear comes before the node's own callback, which does not run if it returns true.
	Hear(e Event, head netid.Networked) (mute bool)
	// Ticking runs in each Tick, after a server's scan. Its calls share packets with the world's.
	Ticking()
	// Motion describes a registered struct, for a client that learns the types.
	Motion(t reflect.Type) Motion
	// Rewound reports whether objects hold values of the past, which a Tick would send.
	Rewound() bool
	// Publishing says that a server is about to scan obj between ticks. It calls done, unless that is nil, afterwards.
	Publishing(obj netid.Networked) (done func())
	// Serving says that a server is about to run a server call that has come over the connection.
	Serving(*peer.Conn)

	// Stored says that a client has been sent obj as it was at the time.
	Stored(obj netid.Networked, at time.Duration)
	// Adopt returns the head of a client's local node that is to become the server's
	// new node with the ID, or nil. The node must be one that fits.
	Adopt(id netid.ID, fits func(head netid.Networked) bool) netid.Networked
	// Calling says that a client is about to make a server call, by way of the target.
	Calling(rpc3.Target)
}
