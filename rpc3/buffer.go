package rpc3

import (
	"sync"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/rpc3/internal/memory"
)

// A buffer is reusable space for one message.
type buffer struct {
	bytes      []byte     // its user may slice or replace it
	space      []byte     // what bytes starts as; only trim shrinks it
	recipients []*session // empty between uses
	headers    []byte     // those of a nested request

	// A goroutine tends to get the same buffer back, and to use it for the same
	// thing. So the buffer keeps what was worked out for its last use.
	rpc     *RPC
	purpose purpose
	encoder codec.Encoder
	name    string
	index   uint32 // that of name
}

// A purpose is what a buffer's encoder is set up for.
type purpose uint8

const (
	forArguments purpose = iota
	forResult
	forTextResult // see values.TextHeader
)

// minSpace holds a call's headroom, and most calls' arguments.
const minSpace = 512

var buffers = sync.Pool{New: func() any { return &buffer{space: make([]byte, 0, minSpace)} }}

// newBuffer returns an empty buffer with a capacity of at least minSpace. It must be released.
func newBuffer() *buffer {
	b, _ := buffers.Get().(*buffer)
	b.bytes = b.space[:0]
	return b
}

func (b *buffer) release() {
	if cap(b.bytes) > cap(b.space) {
		b.space = b.bytes
	}
	buffers.Put(b)
}

// trim gives up a large space that an earlier message has left, and keeps the bytes.
// It is for a stream, which may hold the buffer for long, outside any budget.
func (b *buffer) trim() {
	if cap(b.space) > memory.Free {
		b.space = make([]byte, 0, minSpace)
		b.bytes = append(b.space[:0], b.bytes...)
	}
}

// prepare readies the encoder for one of r's messages.
func (b *buffer) prepare(r *RPC, p purpose) {
	if b.rpc == r && b.purpose == p {
		return
	}
	b.rpc, b.purpose, b.name = r, p, ""
	settings := values.Settings{Text: p == forTextResult}
	if p == forArguments {
		settings.Depth = 1 // their array
	}
	r.coder.prepareEncoder(&b.encoder, settings)
}

// indexOf returns the index that the RPC of the last prepare gives a name.
func (b *buffer) indexOf(name string) uint32 {
	if name != b.name {
		b.name, b.index = name, b.rpc.names.Index(name)
	}
	return b.index
}
