package wire

import (
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The ways in which bytes fail to be one value.
var (
	ErrTruncated = errors.New("a value is longer than the bytes left")
	ErrTooDeep   = errors.New("values are nested too deeply")
	ErrTrailing  = errors.New("more bytes follow the value")
	ErrCode      = errors.New("0xc1 starts no value")
	ErrObject    = errors.New("an object reference has no valid ID")
)

// Scan checks that b is exactly one value, with arrays, maps and Derefs nested
// at most depth deep. It allocates nothing and takes time in proportion to
// len(b). Afterwards every length in b can be trusted, inside Derefs too.
func Scan(b []byte, depth int) error {
	if rest, err := scanOne(b, depth); err != nil {
		return fmt.Errorf("%w, at byte %d", err, cap(b)-cap(rest))
	}
	return nil
}

func scanOne(b []byte, depth int) (rest []byte, err error) {
	if rest, err = scan(b, 1, depth); err == nil && len(rest) > 0 {
		err = ErrTrailing
	}
	return rest, err
}

// sizeByCode is the length of each scalar and short string, which its first
// byte alone decides, and 0 for everything else.
var sizeByCode = func() (sizes [256]uint8) {
	for code := range sizes {
		h := Parse([]byte{byte(code), 8: 0})
		if h.Kind != Invalid && h.Kind < String || msgpcode.IsFixedString(byte(code)) {
			sizes[code] = h.Size + uint8(h.Bytes())
		}
	}
	return sizes
}()

// scan passes over n values. After an error, rest starts at the fault. Its
// recursion is bounded by depth, never by the input.
func scan(b []byte, n uint64, depth int) (rest []byte, err error) {
	for ; n > 0; n-- {
		if len(b) > 0 {
			if size := int(sizeByCode[b[0]]); size != 0 && size <= len(b) {
				b = b[size:]
				continue
			}
		}
		h := Parse(b)
		if err := h.Check(b, 0); err != nil {
			return b, err
		}
		end := int(h.Size) + int(h.Bytes())
		switch {
		case h.Kind == Array || h.Kind == Map:
			if depth <= 0 {
				return b, ErrTooDeep
			}
			if b, err = scan(b[end:], h.Values(), depth-1); err != nil {
				return b, err
			}
			continue
		case h.IsObject():
			if rest, err = scanObject(h.Ext, b[h.Size:end], depth); err != nil {
				return rest, err
			}
		}
		b = b[end:]
	}
	return b, nil
}

func scanObject(ext int8, payload []byte, depth int) (rest []byte, err error) {
	if ext == ExtObject {
		if _, ok := BigEndian(payload); !ok {
			return payload, ErrObject
		}
		return nil, nil
	}
	id := Parse(payload)
	switch {
	case id.Kind != Uint:
		return payload, ErrObject
	case depth <= 0:
		return payload, ErrTooDeep
	}
	return scanOne(payload[id.Size:], depth-1)
}

// Check reports an error unless h, parsed from b, is valid, and b has room for
// what h announces and for owed more values of a byte each.
func (h Head) Check(b []byte, owed uint64) error {
	switch {
	case h.Kind == Invalid && h.Size > 0:
		return ErrCode
	case h.Kind == Invalid || uint64(h.Size)+h.Bytes()+h.Values()+owed > uint64(len(b)):
		return ErrTruncated
	}
	return nil
}

// Len is the length of the first value in b, which has passed [Scan].
func Len(b []byte) int {
	size := 0
	for owed := uint64(1); owed > 0; owed-- {
		h := Parse(b[size:])
		size += int(h.Size) + int(h.Bytes())
		owed += h.Values()
	}
	return size
}
