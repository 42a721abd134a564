package replica

import (
	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/rpc3"
)

// This file holds the constants of docs/wire-replication.md.

const protocolVersion = 1

// The generated calls. A declared one is callPrefix, its type's name, a dot and its own name.
const (
	callPrefix  = "replica."
	callInvite  = callPrefix + "invite"
	callJoin    = callPrefix + "join"
	callWelcome = callPrefix + "welcome"
	callSync    = callPrefix + "sync"
	callUpdate  = callPrefix + "update"
	callAck     = callPrefix + "ack"
)

const (
	orderedChannel = 30
	looseChannel   = 31
)

// A link holds the ways to reach the other end of a connection.
type link struct {
	conn           *peer.Conn
	ordered, loose rpc3.Target
}

func newLink(r *rpc3.RPC, conn *peer.Conn) link {
	to := r.To(conn)
	return link{conn, to.Channel(orderedChannel), to.Channel(looseChannel).Reliability(peer.Unreliable)}
}

// An op is one step of a batch.
type op uint8

const (
	opEnd op = iota
	opSpawn
	opBind
	opOwner
	opParent
	opValues
	opLeave
	opDestroy
	opSynced

	opBits = 4
)

func (o op) write(w *bitio.Writer) { w.Bits(uint64(o), opBits) }

// The forms of a reference.
const (
	refNil = iota
	refHandle
	refID

	refBits = 2
)

func writeRefID(w *bitio.Writer, id netid.ID, known bool) {
	if !known {
		w.Bits(refNil, refBits)
		return
	}
	w.Bits(refID, refBits)
	w.Varint(uint64(id))
}

const (
	// maxUpdate leaves room in a datagram for rpc3's header and the call's name.
	maxUpdate = peer.MaxDatagram - 32
	// maxEntry is the most bits of one object that an update takes, after its own header and the entry's.
	maxEntry = (maxUpdate - 64) * 8
	// maxChunk is the most bytes of batches in one call, and maxBatches the most in a run of chunks.
	maxChunk   = 256 << 10
	maxBatches = 32 << 20
	// maxDepth bounds the hierarchy.
	maxDepth = 256
	// hostID is the ID of a listen server's own player. 0 is nobody.
	hostID = 1
	// firstLoadID is the ID of the first load-time object, far from the fixed IDs that programs pick.
	firstLoadID netid.ID = 1 << 31
)

// A reply is the result of a server call.
type reply struct {
	_msgpack struct{}  `msgpack:",as_array"` //nolint:unused // read by the codec
	After    uint64    // the batch that the client must have applied before it decodes Value
	Value    codec.Raw //
}

// A loadEntry describes a load-time node to the server.
type loadEntry struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the codec
	Types    []int    // of the head and the items, as indices into the sender's types
	Parent   int      // its index in the table, or -1
	Checksum uint32   // of the values that every client may see
}
