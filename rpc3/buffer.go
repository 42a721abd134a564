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
	space      []byte     // what bytes starts as; it never shrinks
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

// release keeps the space that the buffer has grown to, unless that is large: its
// next user may be a stream or a slow request, which holds it outside any budget.
func (b *buffer) release() {
	if grown := cap(b.bytes); grown > cap(b.space) && grown <= memory.Free {
		b.space = b.bytes
	}
	b.bytes = nil
	buffers.Put(b)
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
