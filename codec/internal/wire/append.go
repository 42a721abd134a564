// Package wire reads and writes MessagePack's primitives directly on byte
// slices, and checks that untrusted bytes are well formed.
package wire

import (
	"encoding/binary"
	"math"
	"math/bits"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The extension types that the codec gives a meaning.
const (
	ExtTime   int8 = -1 // MessagePack's own timestamp
	ExtObject int8 = 79 // an object's ID
	ExtDeref  int8 = 80 // an ID as an integer, then the object's contents
)

// AppendNil appends nil.
func AppendNil(b []byte) []byte { return append(b, msgpcode.Nil) }

// AppendBool appends v.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, msgpcode.True)
	}
	return append(b, msgpcode.False)
}

// AppendUint appends v in the fewest bytes.
func AppendUint(b []byte, v uint64) []byte {
	switch {
	case v <= math.MaxInt8:
		return append(b, byte(v))
	case v <= math.MaxUint8:
		return append(b, msgpcode.Uint8, byte(v))
	case v <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, msgpcode.Uint16), uint16(v))
	case v <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, msgpcode.Uint32), uint32(v))
	default:
		return binary.BigEndian.AppendUint64(append(b, msgpcode.Uint64), v)
	}
}

// AppendInt appends v in the fewest bytes.
func AppendInt(b []byte, v int64) []byte {
	switch {
	case v >= 0:
		return AppendUint(b, uint64(v))
	case v >= -32:
		return append(b, byte(v))
	case v >= math.MinInt8:
		return append(b, msgpcode.Int8, byte(v))
	case v >= math.MinInt16:
		return binary.BigEndian.AppendUint16(append(b, msgpcode.Int16), uint16(v))
	case v >= math.MinInt32:
		return binary.BigEndian.AppendUint32(append(b, msgpcode.Int32), uint32(v))
	default:
		return binary.BigEndian.AppendUint64(append(b, msgpcode.Int64), uint64(v))
	}
}

// AppendFloat32 appends v.
func AppendFloat32(b []byte, v float32) []byte {
	return binary.BigEndian.AppendUint32(append(b, msgpcode.Float), math.Float32bits(v))
}

// AppendFloat64 appends v.
func AppendFloat64(b []byte, v float64) []byte {
	return binary.BigEndian.AppendUint64(append(b, msgpcode.Double), math.Float64bits(v))
}

// AppendString appends s.
func AppendString(b []byte, s string) []byte {
	if len(s) <= int(msgpcode.FixedStrMask) {
		return append(append(b, msgpcode.FixedStrLow|byte(len(s))), s...)
	}
	return append(appendLen8(b, msgpcode.Str8, len(s)), s...)
}

// AppendBinaryLen appends the header of n bytes.
func AppendBinaryLen(b []byte, n int) []byte { return appendLen8(b, msgpcode.Bin8, n) }

// AppendBinary appends data, or nil if data is nil.
func AppendBinary(b, data []byte) []byte {
	if data == nil {
		return AppendNil(b)
	}
	return append(AppendBinaryLen(b, len(data)), data...)
}

// AppendArrayLen appends the header of an array of n elements.
func AppendArrayLen(b []byte, n int) []byte {
	if n <= int(msgpcode.FixedArrayMask) {
		return append(b, msgpcode.FixedArrayLow|byte(n))
	}
	return appendLen16(b, msgpcode.Array16, n)
}

// AppendMapLen appends the header of a map of n entries.
func AppendMapLen(b []byte, n int) []byte {
	if n <= int(msgpcode.FixedMapMask) {
		return append(b, msgpcode.FixedMapLow|byte(n))
	}
	return appendLen16(b, msgpcode.Map16, n)
}

// AppendExtLen appends the header of an extension value of n bytes.
func AppendExtLen(b []byte, ext int8, n int) []byte {
	if n <= 16 && bits.OnesCount(uint(n)) == 1 {
		return append(b, msgpcode.FixExt1+byte(bits.TrailingZeros(uint(n))), byte(ext))
	}
	return append(appendLen8(b, msgpcode.Ext8, n), byte(ext))
}

// AppendObject appends a reference with the ID in 1, 2, 4 or 8 bytes.
func AppendObject(b []byte, id uint64) []byte {
	n := 1
	for n < 8 && id>>(8*n) != 0 {
		n *= 2
	}
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], id)
	return append(AppendExtLen(b, ExtObject, n), all[8-n:]...)
}

// AppendTime appends t as the shortest timestamp that holds it.
func AppendTime(b []byte, t time.Time) []byte {
	sec, nsec := uint64(t.Unix()), uint64(t.Nanosecond())
	switch {
	case sec>>32 == 0 && nsec == 0:
		return binary.BigEndian.AppendUint32(AppendExtLen(b, ExtTime, 4), uint32(sec))
	case sec>>34 == 0:
		return binary.BigEndian.AppendUint64(AppendExtLen(b, ExtTime, 8), nsec<<34|sec)
	default:
		b = binary.BigEndian.AppendUint32(AppendExtLen(b, ExtTime, 12), uint32(nsec))
		return binary.BigEndian.AppendUint64(b, sec)
	}
}

// appendLen8 appends n under code8 or one of the two wider codes that follow it.
func appendLen8(b []byte, code8 byte, n int) []byte {
	if n <= math.MaxUint8 {
		return append(b, code8, byte(n))
	}
	return appendLen16(b, code8+1, n)
}

func appendLen16(b []byte, code16 byte, n int) []byte {
	if n <= math.MaxUint16 {
		return binary.BigEndian.AppendUint16(append(b, code16), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(b, code16+1), uint32(n))
}
