// Package guard holds the streams through which a type's own EncodeMsgpack and
// DecodeMsgpack methods reach a message.
package guard

import (
	"errors"
	"io"

	"github.com/farcall/farcall/codec/internal/wire"
)

// A Reader feeds one value to a msgpack.Decoder.
//
// That decoder allocates whatever a length asks for, and recurses without
// limit. Scanning the value first is not enough, because DecodeMsgpack may go
// on to read the payload of an extension or a binary as further values. The
// decoder fetches the first byte of every value with ReadByte, so the Reader
// checks each header at that moment, wherever it lies.
type Reader struct {
	data    []byte
	depth   int
	pos     int
	headEnd int     // the end of the last header that was checked
	open    []frame // the values that pos may be inside, outermost first
	owed    uint64  // the sum of their values fields
	admit   func(values uint64) bool
	err     error
}

// A frame is an array or map with values to go, or a payload that runs to end.
type frame struct {
	values uint64
	end    int
}

// errRefused is the error after admit has returned false.
var errRefused = errors.New("no room to decode the value")

// NewReader reads data, nested at most depth deep. It calls admit with the
// number of values in each array or map, before the decoder learns of them.
func NewReader(data []byte, depth int, admit func(values uint64) bool) *Reader {
	return &Reader{data: data, depth: depth, admit: admit}
}

// Err returns why a header was refused, even if the decoder swallowed the error.
func (r *Reader) Err() error { return r.err }

// Read implements [io.Reader].
func (r *Reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	if r.pos == len(r.data) {
		return 0, io.EOF
	}
	n := copy(p, r.data[r.pos:])
	r.pos += n
	return n, nil
}

// ReadByte implements [io.ByteReader].
func (r *Reader) ReadByte() (byte, error) {
	if r.pos == len(r.data) {
		return 0, io.EOF
	}
	if r.err == nil && r.pos >= r.headEnd {
		r.err = r.enter()
	}
	if r.err != nil {
		return 0, r.err
	}
	r.pos++
	return r.data[r.pos-1], nil
}

// UnreadByte implements [io.ByteScanner].
func (r *Reader) UnreadByte() error {
	if r.pos == 0 {
		return io.ErrNoProgress
	}
	r.pos--
	return nil
}

// enter checks the value that starts at pos.
func (r *Reader) enter() error {
	for len(r.open) > 0 {
		top := &r.open[len(r.open)-1]
		if top.values > 0 {
			top.values--
			r.owed--
			break
		}
		if r.pos < top.end {
			break
		}
		r.open = r.open[:len(r.open)-1]
	}
	if len(r.open) > r.depth {
		return wire.ErrTooDeep
	}
	h := wire.Parse(r.data[r.pos:])
	if err := h.Check(r.data[r.pos:], r.owed); err != nil {
		return err
	}
	r.headEnd = r.pos + int(h.Size)
	if n := h.Values(); n > 0 {
		if !r.admit(n) {
			return errRefused
		}
		r.owed += n
		r.open = append(r.open, frame{values: n})
	} else if h.Bytes() > 0 {
		r.open = append(r.open, frame{end: r.headEnd + int(h.Bytes())})
	}
	return nil
}

// A Writer appends to Buf until that would make it longer than Max.
type Writer struct {
	Buf  []byte
	Max  int
	Full bool // a write was refused
}

// Write implements [io.Writer].
func (w *Writer) Write(p []byte) (int, error) {
	if len(p) > w.Max-len(w.Buf) {
		w.Full = true
		return 0, io.ErrShortWrite
	}
	w.Buf = append(w.Buf, p...)
	return len(p), nil
}

// WriteByte implements [io.ByteWriter].
func (w *Writer) WriteByte(c byte) error {
	_, err := w.Write([]byte{c})
	return err
}
