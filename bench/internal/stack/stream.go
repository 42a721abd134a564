package stack

import (
	"context"
	"errors"
	"iter"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/rpc3"
)

// errEnded fails a sample, as the process ends before its stream does.
var errEnded = errors.New("the stream ended")

// Streams is Farcall with streams of T, which stands for a number.
type Streams[T any] struct {
	item   func(int) T
	number func(T) int
}

// A Number is the item of [StructStreams], and has the shape of the rivals' message.
type Number struct{ N int }

// Farcall yields plain types without reflection, and structs with it.
var (
	IntStreams    = Streams[int]{func(n int) int { return n }, func(n int) int { return n }}
	StructStreams = Streams[Number]{func(n int) Number { return Number{n} }, func(n Number) int { return n.N }}
)

// lendYield returns an iterator that never ends, and a way to wait for its yield. The
// workload then sends from its own loop, as it does with a rival's Send.
func (s Streams[T]) lendYield() (items iter.Seq[T], await func() (send func(int) error)) {
	yields := make(chan func(T) bool)
	items = func(yield func(T) bool) {
		yields <- yield
		select {}
	}
	return items, func() func(int) error {
		yield := <-yields
		return func(n int) error {
			if !yield(s.item(n)) {
				return errEnded
			}
			return nil
		}
	}
}

func (s Streams[T]) deliverAll(items iter.Seq2[T, error], deliver func(int)) {
	for item, err := range items {
		harness.Check(err)
		deliver(s.number(item))
	}
	harness.Fail(errEnded)
}

func serveAndDial(name string, fn any) (rpc3.Target, error) {
	addr, err := serveFarcall(handling(name, fn))
	if err != nil {
		return rpc3.Target{}, err
	}
	return DialFarcall(rpc3.New(rpc3.Config{}), addr)
}

// ToServer is a [work.Numbers] whose numbers are the items of an argument.
func (s Streams[T]) ToServer(deliver func(int)) (func(int) error, error) {
	server, err := serveAndDial("Take", func(items iter.Seq2[T, error]) { s.deliverAll(items, deliver) })
	if err != nil {
		return nil, err
	}
	items, await := s.lendYield()
	go func() {
		_, err := rpc3.Invoke[struct{}](context.Background(), server, "Take", items)
		harness.Fail(errors.Join(errEnded, err))
	}()
	return await(), nil
}

// FromServer is a [work.Numbers] whose numbers are the items of a result.
func (s Streams[T]) FromServer(deliver func(int)) (func(int) error, error) {
	items, await := s.lendYield()
	server, err := serveAndDial("Give", func() iter.Seq[T] { return items })
	if err != nil {
		return nil, err
	}
	go s.deliverAll(rpc3.Stream[T](context.Background(), server, "Give"), deliver)
	return await(), nil
}
