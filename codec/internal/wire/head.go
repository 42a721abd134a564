package wire

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A Kind is a family of MessagePack formats.
type Kind uint8

// The kinds, with what [Head.N] holds for each.
const (
	Invalid Kind = iota // the unused code, or a header that is cut off
	Nil
	Bool    // 0 or 1
	Uint    // any integer from 0 up, however it was written
	Int     // the bits of a negative int64
	Float32 // its bits
	Float64 // its bits
	String  // the number of bytes that follow
	Binary  // likewise
	Ext     // likewise
	Array   // the number of elements
	Map     // the number of entries
)

// A Head is the start of a value: all of a scalar, or the header of anything else.
type Head struct {
	N    uint64
	Size uint8 // the bytes that the head itself takes
	Kind Kind
	Ext  int8
}

// formats describes the codes from 0xc0 to 0xdf: how many bytes of number
// follow the code, or what the number is if none do.
var formats = [32]struct {
	kind         Kind
	width, fixed uint8
}{
	{Nil, 0, 0}, {Invalid, 0, 0}, {Bool, 0, 0}, {Bool, 0, 1},
	{Binary, 1, 0}, {Binary, 2, 0}, {Binary, 4, 0},
	{Ext, 1, 0}, {Ext, 2, 0}, {Ext, 4, 0},
	{Float32, 4, 0}, {Float64, 8, 0},
	{Uint, 1, 0}, {Uint, 2, 0}, {Uint, 4, 0}, {Uint, 8, 0},
	{Int, 1, 0}, {Int, 2, 0}, {Int, 4, 0}, {Int, 8, 0},
	{Ext, 0, 1}, {Ext, 0, 2}, {Ext, 0, 4}, {Ext, 0, 8}, {Ext, 0, 16},
	{String, 1, 0}, {String, 2, 0}, {String, 4, 0},
	{Array, 2, 0}, {Array, 4, 0}, {Map, 2, 0}, {Map, 4, 0},
}

// Parse reads the head at the start of b. It does not check the head's length
// against b.
func Parse(b []byte) Head {
	if len(b) == 0 {
		return Head{}
	}
	c := b[0]
	switch {
	case c <= msgpcode.PosFixedNumHigh:
		return Head{Kind: Uint, Size: 1, N: uint64(c)}
	case c <= msgpcode.FixedMapHigh:
		return Head{Kind: Map, Size: 1, N: uint64(c & msgpcode.FixedMapMask)}
	case c <= msgpcode.FixedArrayHigh:
		return Head{Kind: Array, Size: 1, N: uint64(c & msgpcode.FixedArrayMask)}
	case c <= msgpcode.FixedStrHigh:
		return Head{Kind: String, Size: 1, N: uint64(c & msgpcode.FixedStrMask)}
	case c >= msgpcode.NegFixedNumLow:
		return Head{Kind: Int, Size: 1, N: uint64(int8(c))}
	}
	f := formats[c-msgpcode.Nil]
	h := Head{Kind: f.kind, Size: 1 + f.width, N: uint64(f.fixed)}
	if f.kind == Ext {
		h.Size++
	}
	if len(b) < int(h.Size) {
		return Head{}
	}
	if f.width != 0 {
		h.N, _ = BigEndian(b[1 : 1+f.width])
	}
	switch f.kind {
	case Ext:
		h.Ext = int8(b[h.Size-1])
	case Int:
		unused := 64 - 8*f.width
		n := int64(h.N<<unused) >> unused
		if h.N = uint64(n); n >= 0 {
			h.Kind = Uint
		}
	}
	return h
}

// Bytes is the length of the payload that follows a string's, binary's or
// extension's head, and 0 for other kinds.
func (h Head) Bytes() uint64 {
	if h.Kind >= String && h.Kind <= Ext {
		return h.N
	}
	return 0
}

// Values is the number of values that an array or map holds, and 0 for other kinds.
func (h Head) Values() uint64 {
	switch h.Kind {
	case Array:
		return h.N
	case Map:
		return 2 * h.N
	default:
		return 0
	}
}

// IsFloat reports whether h is a float of either width.
func (h Head) IsFloat() bool { return h.Kind == Float32 || h.Kind == Float64 }

// IsText reports whether h opens a string or binary.
func (h Head) IsText() bool { return h.Kind == String || h.Kind == Binary }

// IsExt reports whether h opens an extension value of the type.
func (h Head) IsExt(ext int8) bool { return h.Kind == Ext && h.Ext == ext }

// IsObject reports whether h opens a reference, with or without contents.
func (h Head) IsObject() bool { return h.IsExt(ExtObject) || h.IsExt(ExtDeref) }

// Float is the value of a float of either width.
func (h Head) Float() float64 {
	if h.Kind == Float32 {
		return float64(math.Float32frombits(uint32(h.N)))
	}
	return math.Float64frombits(h.N)
}

// BigEndian reads a number that is all of b: 1, 2, 4 or 8 bytes.
func BigEndian(b []byte) (n uint64, ok bool) {
	switch len(b) {
	case 1:
		return uint64(b[0]), true
	case 2:
		return uint64(binary.BigEndian.Uint16(b)), true
	case 4:
		return uint64(binary.BigEndian.Uint32(b)), true
	case 8:
		return binary.BigEndian.Uint64(b), true
	default:
		return 0, false
	}
}

// Time reads a timestamp's payload. The time is local, unless it is the zero Time.
func Time(b []byte) (t time.Time, ok bool) {
	var sec, nsec uint64
	switch len(b) {
	case 4:
		sec = uint64(binary.BigEndian.Uint32(b))
	case 8:
		both := binary.BigEndian.Uint64(b)
		sec, nsec = both&(1<<34-1), both>>34
	case 12:
		sec, nsec = binary.BigEndian.Uint64(b[4:]), uint64(binary.BigEndian.Uint32(b))
	default:
		return time.Time{}, false
	}
	if t = time.Unix(int64(sec), int64(nsec)); t.IsZero() {
		t = time.Time{}
	}
	return t, nsec < uint64(time.Second)
}
