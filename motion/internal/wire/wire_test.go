package wire_test

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/motion/internal/inputs"
	"github.com/farcall/farcall/motion/internal/wire"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

type keys struct {
	DX   int8
	Aim  float32 `rep:"quant=0.01"`
	Fire bool
}

type collections struct {
	List []uint16
	Map  map[string]bool
	Any  any
}

func layoutOf[T any](t testing.TB) *inputs.Layout {
	w, err := replica.NewClient(rpc3.New(rpc3.Config{Polled: true}), replica.Config{})
	require.NoError(t, err)
	fields, err := replicahook.Of(w).Loose(reflect.TypeFor[T]())
	require.NoError(t, err)
	return inputs.NewLayout(reflect.TypeFor[T](), fields)
}

func pack[T any](t testing.TB, value T) [][]byte {
	fields, err := layoutOf[T](t).Pack(reflect.ValueOf(&value).Elem())
	require.NoError(t, err)
	return fields
}

func TestTheWireIsAsDocumented(t *testing.T) {
	sent := wire.Inputs{Stream: 1, Oldest: true, List: []wire.Input{
		{Number: 7, View: 1000 * time.Millisecond, Fields: pack(t, keys{1, 0.5, false})},
		{Number: 8, View: 1017 * time.Millisecond, Fields: pack(t, keys{1, 0.5, false})},
		{Number: 9, View: 1033 * time.Millisecond, Fields: pack(t, keys{-1, 0.5, true})},
	}}
	whole := pack(t, collections{List: []uint16{1, 300}, Map: map[string]bool{"b": false, "a": true}})
	state := wire.State{Stream: 1, Serial: 5, Ran: 7, Received: 9, Spawner: 3, Fields: [][]byte{sent.List[0].Fields[1], {}, whole[0]}}
	page, err := os.ReadFile("../../../docs/wire-motion.md")
	require.NoError(t, err)
	vectors := fmt.Sprintf("signature %s\ninputs    % x\nlist      % x\nmap       % x\nstate     % x\n",
		layoutOf[keys](t).Signature(), sent.Append(nil), whole[0], whole[1], state.Append(nil))
	for line := range strings.Lines(vectors) {
		assert.Contains(t, strings.ReplaceAll(string(page), "\r", ""), "\n"+line)
	}

	received, err := wire.ReadInputs(sent.Append(nil), layoutOf[keys](t))
	require.NoError(t, err)
	assert.Equal(t, sent, received)
	heard, err := wire.ReadState(state.Append(nil))
	require.NoError(t, err)
	assert.Equal(t, state, heard)
}

// FuzzMessages checks that what can be read is read the same when it has been written again.
func FuzzMessages(f *testing.F) {
	layout := layoutOf[collections](f)
	seed := wire.Inputs{Stream: 1, List: []wire.Input{{Number: 1, Fields: pack(f, collections{[]uint16{1}, map[string]bool{"a": true}, "x"})}}}
	f.Add(seed.Append(nil))
	f.Add([]byte{1, 2, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		if state, err := wire.ReadState(data); err == nil {
			again, err := wire.ReadState(state.Append(nil))
			require.NoError(t, err)
			require.Equal(t, state, again)
		}
		m, err := wire.ReadInputs(data, layout)
		if err != nil {
			return
		}
		for _, in := range m.List {
			require.NoError(t, layout.Unpack(in.Fields, reflect.ValueOf(&collections{}).Elem()))
		}
		again, err := wire.ReadInputs(m.Append(nil), layout)
		require.NoError(t, err)
		require.Equal(t, m, again)
	})
}
