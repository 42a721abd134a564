package jsonvalue

import (
	"bytes"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/netid"
)

// An entry is one of a map's. Its key may be of any kind, even one that Go cannot hash.
type entry struct{ key, value any }

type extension struct {
	kind int8
	data []byte
}

// unpack decodes a value with no Go type to guide it. Decoding into an any would
// lose references to objects, and refuse a map whose keys are structs.
func unpack(raw codec.Raw) (any, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	// The library trusts lengths and depth, so the codec checks them first.
	if err := new(codec.Decoder).Reset(raw); err != nil {
		return nil, err
	}
	return unpacker{msgpack.NewDecoder(bytes.NewReader(raw))}.value()
}

type unpacker struct{ in *msgpack.Decoder }

func (u unpacker) value() (any, error) {
	switch c, err := u.in.PeekCode(); {
	case err != nil:
		return nil, err
	case msgpcode.IsFixedArray(c), c == msgpcode.Array16, c == msgpcode.Array32:
		return u.list()
	case msgpcode.IsFixedMap(c), c == msgpcode.Map16, c == msgpcode.Map32:
		return u.entries()
	case msgpcode.IsExt(c):
		return u.extension()
	case msgpcode.IsBin(c):
		return u.in.DecodeBytes()
	case c == msgpcode.Float:
		return u.in.DecodeFloat32()
	default:
		return u.in.DecodeInterfaceLoose()
	}
}

func (u unpacker) list() ([]any, error) {
	n, err := u.in.DecodeArrayLen()
	list := make([]any, n)
	for i := 0; i < n && err == nil; i++ {
		list[i], err = u.value()
	}
	return list, err
}

func (u unpacker) entries() ([]entry, error) {
	n, err := u.in.DecodeMapLen()
	entries := make([]entry, n)
	for i := 0; i < n && err == nil; i++ {
		if entries[i].key, err = u.value(); err == nil {
			entries[i].value, err = u.value()
		}
	}
	return entries, err
}

func (u unpacker) extension() (any, error) {
	raw, err := u.in.DecodeRaw()
	if err != nil {
		return nil, err
	}
	kind, size, err := msgpack.NewDecoder(bytes.NewReader(raw)).DecodeExtHeader()
	if err != nil {
		return nil, err
	}
	data := raw[len(raw)-size:]
	var t time.Time
	switch {
	case kind == extObject:
		var id netid.ID
		for _, b := range data {
			id = id<<8 | netid.ID(b)
		}
		return id, nil
	case kind == extTime && codec.Unmarshal(raw, &t) == nil:
		return t, nil
	default:
		return extension{kind, data}, nil
	}
}
