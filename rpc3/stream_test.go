package rpc3_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

func ExampleStream() {
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Totals", func(numbers iter.Seq2[int, error]) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			total := 0
			for n, err := range numbers {
				total += n
				if !yield(total, err) {
					return
				}
			}
		}
	})

	for total, err := range rpc3.Stream[int](context.Background(), rpc.Local(), "Totals", slices.Values([]int{1, 2, 3})) {
		fmt.Println(total, err)
	}
	// Output:
	// 1 <nil>
	// 3 <nil>
	// 6 <nil>
}

type ints = iter.Seq2[int, error]

func TestABadStreamInASignatureSaysHowToMendIt(t *testing.T) {
	r := rpc3.New(rpc3.Config{})
	_, slot := r.Slot("S", func(ints) {})
	for want, err := range map[string]error{
		"parameter 1: it could not tell":     r.Register("F", func(iter.Seq[int]) {}),
		"parameter 2: it is a second stream": r.Register("F", func(a, b ints) {}),
		"result: it yields pairs":            r.Register("F", func() iter.Seq2[int, string] { return nil }),
		"chan int":                           r.Register("F", func() iter.Seq[chan int] { return nil }),
		"only a request can carry":           slot,
		"MinArgs is 2":                       r.Register("F", func(context.Context, int, ints, ...int) {}, rpc3.MinArgs(2)),
		"MinArgs is -1":                      r.Register("F", func() {}, rpc3.MinArgs(-1)),
		"make it an iter.Seq2[int, error]": rpc3.Bind(r.All(), "", &struct {
			F func(context.Context) iter.Seq[int]
		}{}),
		"a stream needs a context": rpc3.Bind(r.All(), "", &struct{ F func(ints) error }{}),
		"its only result": rpc3.Bind(r.All(), "", &struct {
			F func(context.Context) (ints, error)
		}{}),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestTheListOfFunctionsShowsStreamsAndOptionalParameters(t *testing.T) {
	r := rpc3.New(rpc3.Config{})
	r.MustRegister("F", func(context.Context, bool, ints, string, ...int) (iter.Seq[*Player], error) { return nil, nil }, rpc3.MinArgs(1))
	assert.Equal(t, []rpc3.Signature{
		{Name: "F", Params: []string{"bool", "stream int", "optional string", "...int"}, Result: "stream *rpc3_test.Player"},
	}, r.Functions())
}

type (
	namedYield func(int, error) bool
	namedSeq   func(namedYield)
)

func TestAnyTypeOfAnIteratorsShapeIsAStream(t *testing.T) {
	type row struct{ Tags []string }
	r := rpc3.New(rpc3.Config{})
	r.MustRegister("Named", func(in namedSeq) namedSeq { return in })
	r.MustRegister("Rows", func(in func(func(row, error) bool)) func(func(row, error) bool) { return in })
	for n, err := range rpc3.Stream[int](t.Context(), r.Local(), "Named", namedSeq(func(yield namedYield) { yield(7, nil) })) {
		assert.NoError(t, err)
		assert.Equal(t, 7, n)
	}

	var api struct {
		Rows func(context.Context, iter.Seq[any]) iter.Seq2[row, error]
	}
	require.NoError(t, rpc3.Bind(r.Local(), "", &api))
	var rows []row
	var last error
	for got, err := range api.Rows(t.Context(), slices.Values([]any{row{[]string{"a"}}, struct{}{}, row{[]string{"b"}}, 1})) {
		rows, last = append(rows, got), err
	}
	assert.Equal(t, []row{{[]string{"a"}}, {}, {[]string{"b"}}, {}}, rows, "items share nothing")
	assert.ErrorIs(t, last, errors.BadArguments)
}
