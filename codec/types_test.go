package codec_test

import (
	"encoding/hex"
	"math/big"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
)

type (
	Level uint8
	Blob  []byte
	Vec   struct{ X, Y float32 }
	Pair  struct {
		_msgpack struct{} `msgpack:",as_array"` //nolint:unused // its tag is read
		A, B     int
	}
	Stamped struct{ At time.Time }
	Tree    struct {
		N    int
		Kids []*Tree
	}
	Tagged struct {
		Renamed int       `msgpack:"r,alias:old"`
		Skipped chan int  `msgpack:"-"`
		Text    string    `msgpack:",omitempty"`
		List    []int     `msgpack:"l,omitempty"`
		When    time.Time `msgpack:",omitempty"`
	}
	Embedding struct {
		Vec
		*Stamped
		Tree `msgpack:"tree,noinline"`
		Z    int
	}
	EmbeddingArray struct {
		_msgpack struct{} `msgpack:",as_array"` //nolint:unused // its tag is read
		*Vec
		Z int
	}
	Everything struct {
		Flag  bool
		Small int8
		Wide  uint64
		Ratio float64
		Name  string
		Data  []byte
		Hash  [4]byte
		Grid  [2][2]int16
		Ptr   **Vec
		Any   any
		ByID  map[int]string
		Wait  time.Duration
		Addr  netip.AddrPort
		Big   big.Int
		Raw   codec.Raw
		Opt   Optional
	}
)

type (
	Stats struct {
		Kills int
		cache int
	}
	Entity struct {
		netid.Object
		HP int `msgpack:",omitempty"`
	}
	Player struct {
		Entity
		*Vec
		Name    string
		Friend  *Player
		Stats   Stats
		History [2]Stats
		Weapon  Item
		Bag     []any
		Local   int `msgpack:"-"`
		secret  int
	}
	Item struct {
		netid.Object
		Uses int
	}
	Marker struct{ netid.Object }
)

func (p *Player) String() string { return p.Name }

// Optional is nil on the wire until it is set.
type Optional struct {
	n   int
	set bool
}

func (o *Optional) EncodeMsgpack(e *msgpack.Encoder) error {
	if !o.set {
		return e.EncodeNil()
	}
	return e.EncodeInt(int64(o.n))
}

func (o *Optional) DecodeMsgpack(d *msgpack.Decoder) (err error) {
	o.n, err = d.DecodeInt()
	o.set = true
	return err
}

// Boxed is an extension value whose payload it reads as more MessagePack.
type Boxed struct{ v any }

func (b Boxed) EncodeMsgpack(e *msgpack.Encoder) error {
	inner, err := msgpack.Marshal(b.v)
	return errors.Join(err, e.EncodeExtHeader(5, len(inner)), e.Encode(msgpack.RawMessage(inner)))
}

func (b *Boxed) DecodeMsgpack(d *msgpack.Decoder) (err error) {
	if _, _, err := d.DecodeExtHeader(); err != nil {
		return err
	}
	b.v, err = d.DecodeInterface()
	return err
}

// Decimal has a text marshaler, on the pointer only.
type Decimal struct{ n int }

func (d *Decimal) MarshalText() ([]byte, error) { return []byte(strconv.Itoa(d.n)), nil }

func (d *Decimal) UnmarshalText(b []byte) (err error) {
	d.n, err = strconv.Atoi(string(b))
	return err
}

func unhex(t testing.TB, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	require.NoError(t, err)
	return b
}

func marshal(t testing.TB, v any) []byte {
	t.Helper()
	b, err := codec.Marshal(v)
	require.NoError(t, err)
	return b
}

// decodeLike decodes data into a new value of the same type as like.
func decodeLike(data []byte, like any) (any, error) {
	ptr := reflect.New(reflect.TypeOf(like))
	err := codec.Unmarshal(data, ptr.Interface())
	return ptr.Elem().Interface(), err
}

func decode(d *codec.Decoder, data []byte, ptr any) error {
	if err := d.Reset(data); err != nil {
		return err
	}
	return d.Decode(ptr)
}

// A world is one machine's objects, under the same IDs in every world.
type world struct {
	codec.Decoder
	ada, bob *Player
	sword    *Item
	flag     *Marker
}

func newWorld(t testing.TB) *world {
	t.Helper()
	m := netid.NewManager()
	w := &world{ada: &Player{}, bob: &Player{}, sword: &Item{}, flag: &Marker{}}
	w.Objects, w.AllowDeref = m, true
	for i, obj := range []netid.Networked{w.ada, w.bob, w.sword, w.flag, &w.ada.Weapon} {
		require.NoError(t, m.AddWithID(obj, netid.ID(i+1)))
	}
	return w
}

func (w *world) receive(t testing.TB, v, ptr any) error {
	t.Helper()
	return decode(&w.Decoder, marshal(t, v), ptr)
}

func withID[T netid.Networked](t testing.TB, obj T, id netid.ID) T {
	t.Helper()
	require.NoError(t, netid.NewManager().AddWithID(obj, id))
	return obj
}

// samples are values that come back equal, from the codec and from the msgpack library.
func samples() []any {
	vec := &Vec{1, 2}
	return []any{
		true, false, 0, 127, 128, 255, 256, 65535, 65536, -1, -32, -33, -128, -129, -32768, -32769,
		int8(-128), int16(-300), int32(-1 << 31), int64(-1 << 63), int64(1<<63 - 1),
		uint(7), uint8(255), uint16(65535), uint32(1<<32 - 1), uint64(1 << 32), uint64(1<<64 - 1),
		float32(0.1), 0.1, Level(3), netid.ID(1 << 62), 90 * time.Second,
		"", "héllo", strings.Repeat("s", 31), strings.Repeat("s", 32), strings.Repeat("s", 256),
		[]byte(nil), []byte{}, make([]byte, 255), make([]byte, 256), Blob{1}, [3]byte{1, 2, 3},
		[]int(nil), []int{}, make([]int, 15), make([]int, 16), [2]string{"a", "b"}, [][]Level{{1}, nil},
		map[string]int(nil), map[string]int{}, map[int]string{-1: "a"}, map[Vec][]bool{{1, 2}: {true}},
		time.Time{}, time.Unix(1, 0), time.Unix(1, 5), time.Unix(1<<33, 0), time.Unix(1<<34, 1), time.Unix(-1, 7),
		netip.MustParseAddrPort("[::1]:7777"), netip.AddrPort{}, big.NewInt(-1 << 60), big.NewRat(1, 3),
		codec.Raw{0x91, 0x01}, struct{}{}, vec, (*Vec)(nil), Pair{A: 1, B: 2}, Stamped{time.Unix(5, 0)},
		Tree{1, []*Tree{{2, nil}, nil}},
		Tagged{}, Tagged{Renamed: 1, Text: "t", List: []int{1}, When: time.Unix(9, 0)},
		Embedding{Vec: Vec{1, 2}, Z: 3}, Embedding{Stamped: &Stamped{time.Unix(5, 0)}, Tree: Tree{N: 4}},
		EmbeddingArray{Vec: vec, Z: 3}, Item{Uses: 3},
		&Optional{4, true}, &Decimal{42}, Boxed{[]any{"x", true}},
		&Everything{
			true, -5, 1 << 40, 0.5, "n", []byte{1}, [4]byte{9}, [2][2]int16{{1, 2}, {3, 4}}, &vec,
			map[string]any{"k": []any{"v", nil, 1.5}}, map[int]string{1: "a"}, time.Hour,
			netip.MustParseAddrPort("10.0.0.1:1"), *big.NewInt(77), codec.Raw{0x01}, Optional{},
		},
	}
}
