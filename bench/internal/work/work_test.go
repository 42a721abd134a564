package work_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/work"
)

// crossed gives every caller the first one's sum.
type crossed struct{}

func (crossed) Serve() (string, error) { return "", nil }

func (crossed) Dial(string) (work.Adder, error) {
	return func(a, b int) (int, error) { return 3, nil }, nil
}

func repeating(deliver func(int)) (func(int) error, error) {
	return func(n int) error { deliver(n); deliver(n); return nil }, nil
}

func damaging(_ int, deliver func([]byte)) (func([]byte) error, error) {
	return func(msg []byte) error { msg[len(msg)-1]++; deliver(msg); return nil }, nil
}

func dropping(int, func([]byte) []byte, func([]byte)) ([]func([]byte) error, error) {
	return []func([]byte) error{func([]byte) error { return nil }}, nil
}

func doubling(_ int, atClient func([]byte) []byte, _ func([]byte)) ([]func([]byte) error, error) {
	return []func([]byte) error{func(msg []byte) error { atClient(msg); atClient(msg); return nil }}, nil
}

// Each cheat is named for the error that it must draw.
var cheats = harness.Row{Name: "cheats", Contenders: []harness.Contender{
	{Name: "Add(2, 2) returned 3", Benchmark: work.Concurrent(crossed{}, 2)},
	{Name: "call 1 carried 0, not 1", Benchmark: work.OneWay(repeating)},
	{Name: "arrived damaged", Benchmark: work.Bulk(damaging, 100)},
	{Name: "only 0 of 2 messages arrived", Benchmark: work.Fanout(dropping, 1)},
	{Name: "more often than it was sent", Benchmark: work.Fanout(doubling, 1)},
}}

func TestMain(m *testing.M) {
	harness.Child([]harness.Row{cheats})
	m.Run()
}

func TestAContenderThatGetsTheWorkWrongFails(t *testing.T) {
	for _, o := range harness.Measure(t.Context(), cheats, harness.Options{Rounds: 1, Duration: time.Millisecond}, io.Discard) {
		assert.ErrorContains(t, o.Err, o.Contender)
	}
}
