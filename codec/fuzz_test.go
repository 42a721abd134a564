package codec_test

import (
	"fmt"
	"math/big"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
)

var fuzzTargets = []any{
	new(any), new(bool), new(int8), new(int), new(uint32), new(float32), new(float64), new(string),
	new([]byte), new([3]byte), new([]int), new([2]string), new([]*Vec), new(time.Time), new(codec.Raw),
	new(map[string]int), new(map[any]any), new(map[[1]any]Level), new(map[*Player][]*Item), new(map[Vec]bool),
	new(Pair), new(Tree), new(Tagged), new(Embedding), new(EmbeddingArray), new(Everything), new(Player),
	new(*Player), new(*Entity), new([]netid.Networked), new(fmt.Stringer),
	new(netip.AddrPort), new(big.Int), new(big.Rat), new(Optional), new(Decimal), new(Boxed),
}

// FuzzDecode decodes any bytes into many types. What is refused gets a short,
// printable error; what is accepted survives another trip; and no Deref harms
// what must stay local.
func FuzzDecode(f *testing.F) {
	for _, v := range samples() {
		f.Add(marshal(f, v))
	}
	w := newWorld(f)
	w.ada.Friend, w.ada.Vec, w.ada.Bag = w.bob, &Vec{1, 2}, []any{codec.Deref(w.sword), w.flag}
	for _, v := range []any{w.ada, codec.Deref(w.ada), []any{w.bob, codec.Deref(w.bob)}, map[*Player][]*Item{w.ada: {w.sword}}} {
		f.Add(marshal(f, v))
	}
	for _, s := range []string{"dd ffffffff", "81 90 01", "91 c0", "c7 05 05 df ffffffff", "c7 06 50 01 dd ffffffff"} {
		f.Add(unhex(f, s))
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		w := newWorld(t)
		w.MaxDecoded = 1 << 20
		if err := w.Reset(data); err != nil {
			requirePresentable(t, err)
			return
		}
		w.ada.secret, w.ada.Local, w.ada.Stats.cache = 1, 2, 3
		for _, target := range fuzzTargets {
			typ := reflect.TypeOf(target).Elem()
			first := reflect.New(typ).Interface()
			if err := decode(&w.Decoder, data, first); err != nil {
				requirePresentable(t, err)
				continue
			}
			w.Commit()
			if _, foreign := first.(*Boxed); !foreign { // what it holds is the library's doing
				requireStable(t, w, first)
			}
		}
		require.Equal(t, []int{1, 2, 3}, []int{w.ada.secret, w.ada.Local, w.ada.Stats.cache})
		require.Equal(t, []netid.ID{1, 5}, []netid.ID{w.ada.NetworkID(), w.ada.Weapon.NetworkID()})
	})
}

func requirePresentable(t *testing.T, err error) {
	_, ours := errors.AsType[*codec.Error](err)
	text := err.Error()
	if !ours || len(text) > 2500 || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		t.Fatalf("unfit error %T %q", err, text)
	}
}

// requireStable sends *first on two more trips. The first of them may tidy it
// (empty fields are omitted, and absent ones filled in), the second may not.
func requireStable(t *testing.T, w *world, first any) {
	// Filled-in fields can add depth and size.
	roomy := codec.Limits{MaxDepth: 100, MaxSize: 1 << 30}
	enc, dec := codec.Encoder{Limits: roomy}, codec.Decoder{Limits: roomy, Objects: w.Objects, AllowDeref: true}
	var trips [3][]byte
	v := first
	for i := range trips {
		var err error
		trips[i], err = enc.AppendValue(nil, reflect.ValueOf(v).Elem())
		require.NoError(t, err, "%T", first)
		v = reflect.New(reflect.TypeOf(first).Elem()).Interface()
		require.NoError(t, decode(&dec, trips[i], v), "%T from %x", first, trips[i])
	}
	// Maps come in any order, so compare the bytes as multisets.
	var count [256]int
	for _, b := range trips[1] {
		count[b]++
	}
	for _, b := range trips[2] {
		count[b]--
	}
	if count != [256]int{} {
		t.Fatalf("%T changed from %x to %x", first, trips[1], trips[2])
	}
}
