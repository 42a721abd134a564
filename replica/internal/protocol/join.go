package protocol

import (
	"time"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/guide"
	"github.com/farcall/farcall/replica/internal/schema"
)

// A Hello asks to join with version 2.
type Hello struct {
	Observer bool           `msgpack:"observer,omitempty"`
	Types    []*schema.Type `msgpack:"types,omitempty"`
	// Table has a checksum for each [TableBlock] entries of the load table.
	Table []uint32 `msgpack:"table,omitempty"`
	// MaxSize is the most bytes of arguments that the client takes in one call.
	MaxSize int `msgpack:"maxSize,omitempty"`
	// Optional says that some of Types is optional. RequiredTable is then Table without all that is.
	Optional      bool     `msgpack:"optional,omitempty"`
	RequiredTable []uint32 `msgpack:"requiredTable,omitempty"`
	// Token is that of an earlier welcome, whose place the client claims.
	Token string `msgpack:"token,omitempty"`
	// Lingers asks for [Terms.Epoch].
	Lingers bool `msgpack:"lingers,omitempty"`
	// Learns says that the client has no types and has loaded nothing. It takes all of the server's, and a [Terms.Guide].
	Learns bool `msgpack:"learns,omitempty"`
}

// Terms are the last argument of a version 2 welcome.
type Terms struct {
	// World tells this server's world from others.
	World int64 `msgpack:"world"`
	// Time is how long the world has run.
	Time time.Duration `msgpack:"time"`
	// Unasked is set by a server that is closing the connection before it has seen
	// a Hello. The client then compares the types and Table itself.
	Unasked bool     `msgpack:"unasked,omitempty"`
	Table   []uint32 `msgpack:"table,omitempty"`
	// Fewer says that the server lacks something of the client's, and so describes each type in full.
	Fewer bool `msgpack:"fewer,omitempty"`
	// Token is the secret by which the client can come back to its place. It is empty if the server keeps none.
	Token string `msgpack:"token,omitempty"`
	// Epoch is a random number of the world's, and never 0. IDs and versions of two sessions can be compared if it is the same.
	Epoch uint64 `msgpack:"epoch,omitempty"`
	// Guide is for a client that learns the types.
	Guide *guide.World `msgpack:"guide,omitempty"`
}

// TableBlock is how many entries of the load table share a checksum.
const TableBlock = 256

// A LoadEntry describes a load-time node to the server.
type LoadEntry struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the codec
	Types    []int    // of the head and the items, as indices into the sender's types
	Parent   int      // its index in the table, or -1
	Checksum uint32   // of the values that every client may see
}

// A Reply is the result of a server call.
type Reply struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the codec
	After    uint64   // the batch that the client must have applied before it decodes Value
	Value    codec.Raw
}
