package shape

import (
	"bytes"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A sorter orders the entries of the maps in MessagePack that the codec wrote,
// and so has checked. Go iterates over a map in a new order each time, which
// would otherwise look like a change.
type sorter struct {
	data    []byte
	reader  bytes.Reader
	decoder *msgpack.Decoder
	entries [][]byte // of the maps that are open
	scratch []byte
}

// sortMaps sorts the maps in data, in place.
func (s *sorter) sortMaps(data []byte) error {
	s.data, s.entries = data, s.entries[:0]
	s.reader.Reset(data)
	if s.decoder == nil {
		s.decoder = msgpack.NewDecoder(&s.reader) // which does not read ahead in an io.ByteScanner
	}
	return s.values(1)
}

func (s *sorter) position() int { return len(s.data) - s.reader.Len() }

func (s *sorter) values(n int) error {
	for ; n > 0; n-- {
		code, err := s.decoder.PeekCode()
		switch {
		case err != nil:
		case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
			var elements int
			elements, err = s.decoder.DecodeArrayLen()
			n += elements
		case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
			err = s.sortMap()
		default:
			err = s.decoder.Skip()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) sortMap() error {
	n, err := s.decoder.DecodeMapLen()
	if err != nil {
		return err
	}
	start, first := s.position(), len(s.entries)
	for range n {
		from := s.position()
		if err := s.values(2); err != nil {
			return err
		}
		s.entries = append(s.entries, s.data[from:s.position()])
	}
	slices.SortFunc(s.entries[first:], bytes.Compare)
	s.scratch = s.scratch[:0]
	for _, entry := range s.entries[first:] {
		s.scratch = append(s.scratch, entry...)
	}
	copy(s.data[start:], s.scratch)
	s.entries = s.entries[:first]
	return nil
}
