package integration_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

var streamSeeds = flag.Uint64("stream-seeds", 16, "how many seeds the test of streams that are cut tries")

// A script says which items a stream has, so that either end can check the other's.
type script struct{ Seed, Count uint64 }

func (s script) item(i uint64) []byte {
	r := rand.New(rand.NewPCG(s.Seed, i))
	size := r.IntN(40)
	if r.IntN(40) == 0 {
		size = r.IntN(30_000)
	}
	return append(fmt.Append(nil, s.Seed, i), bytes.Repeat([]byte{byte(i)}, size)...)
}

func (s script) items(yield func([]byte) bool) {
	for i := uint64(0); i < s.Count && yield(s.item(i)); i++ {
		continue
	}
}

// check reads a stream, and requires the script's items in order, and all of them unless it ends with an error.
func (s script) check(t *testing.T, stream iter.Seq2[[]byte, error]) (err error) {
	count := uint64(0)
	for item, failure := range stream {
		assert.NoError(t, err, "something follows the error")
		err = failure
		if err == nil {
			assert.True(t, count < s.Count && bytes.Equal(s.item(count), item), "item %d", count)
			count++
		}
	}
	if err == nil {
		assert.Equal(t, s.Count, count, "a part looks like the whole")
	}
	return err
}

var cuts = []func(s *scene, cancel func()){
	func(*scene, func()) {},
	func(_ *scene, cancel func()) { cancel() },
	func(s *scene, _ func()) { _ = s.Clients[0].Conn.Close() },
	func(s *scene, _ func()) { _ = s.Clients[0].ServerConn.Close() },
	func(s *scene, _ func()) { s.Clients[0].ServerConn.Abort(peer.ErrClosed) },
	func(s *scene, _ func()) { s.Network.Partition(s.Server.Host(), s.Clients[0].Host()) },
	func(s *scene, _ func()) {
		s.Network.Partition(s.Server.Host(), s.Clients[0].Host())
		time.Sleep(2 * time.Second)
		s.Network.Heal(s.Server.Host(), s.Clients[0].Host())
	},
	func(s *scene, _ func()) {
		ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
		defer cancel()
		_ = s.Server.Peer.Shutdown(ctx)
	},
}

func TestOnLossyLinksWithCutsAStreamIsWholeOrFails(t *testing.T) {
	var whole, failed atomic.Int64
	for seed := range *streamSeeds {
		lossy := setting{lossy: true, polled: seed/uint64(len(cuts))%2 == 1}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			in(t, []setting{lossy}, func(t *testing.T, s *scene) {
				s.cfg.Seed = seed
				s.connect(1)
				for _, err := range runCutStreams(t, s, seed) {
					if err == nil {
						whole.Add(1)
					} else {
						failed.Add(1)
					}
				}
			})
		})
	}
	t.Logf("%d streams were whole, and %d failed", whole.Load(), failed.Load())
	assert.Positive(t, whole.Load())
	assert.Positive(t, failed.Load())
}

// runCutStreams opens streams of each shape, cuts them at a random time, and returns their outcomes.
func runCutStreams(t *testing.T, s *scene, seed uint64) []error {
	type blobs = iter.Seq2[[]byte, error]
	var started, notRun, checked sync.Map // by a script's seed
	s.server.MustRegister("Down", func(sc script) iter.Seq[[]byte] {
		started.Store(sc.Seed, true)
		return sc.items
	})
	s.server.MustRegister("Up", func(sc script, in blobs) {
		started.Store(sc.Seed, true)
		checked.Store(sc.Seed, sc.check(t, in) == nil) // the failure must reach the caller without the handler's help
	})
	s.server.MustRegister("Both", func(sc script, in blobs) blobs {
		started.Store(sc.Seed, true)
		return in
	})

	random := rand.New(rand.NewPCG(seed, 0))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var outcomes tape[error]
	var calls sync.WaitGroup
	for i := range uint64(9) {
		sc, pause := script{Seed: seed<<8 | i, Count: random.Uint64N(250)}, time.Duration(random.Int64N(int64(time.Second)))
		calls.Go(func() {
			time.Sleep(pause)
			var err error
			switch i % 3 {
			case 0:
				err = sc.check(t, rpc3.Stream[[]byte](ctx, s.toServer, "Down", sc))
			case 1:
				err = sc.check(t, rpc3.Stream[[]byte](ctx, s.toServer, "Both", sc, sc.items))
			default:
				err = request(ctx, s.toServer, "Up", sc, sc.items)
				complete, _ := checked.Load(sc.Seed)
				assert.True(t, err != nil || complete == true, "a success, and the handler did not get it all")
			}
			if errors.Is(err, rpc3.ErrNotRun) {
				notRun.Store(sc.Seed, true)
			}
			outcomes.add(err)
		})
	}
	time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
	kind := seed % uint64(len(cuts))
	cuts[kind](s, cancel)
	calls.Wait()
	s.await(func() bool { return len(s.server.Conns()) == 0 || len(openStreams(s.server)) == 0 })
	time.Sleep(settle)

	for key := range notRun.Range {
		_, ran := started.Load(key)
		assert.False(t, ran, "it ran despite ErrNotRun")
	}
	if harmless := kind == 0 || kind == 6; harmless {
		assert.Equal(t, make([]error, 9), outcomes.all())
	}
	return outcomes.all()
}

func TestStreamsWorkInARoomAndEndWithIt(t *testing.T) {
	skipInRoom(t)
	withThreads(t, func(t *testing.T, s *scene) {
		s.connect(1)
		host, err := room.NewHost(s.server, room.Config{})
		require.NoError(t, err)
		defer host.Close()
		require.NoError(t, host.Define("match", room.Kind{Rate: 60, Open: func(r *room.Room) (func() error, error) {
			registerStreams(r.RPC())
			ticks := make(chan int, 1)
			var stopping <-chan struct{}
			r.RPC().MustRegister("Ticks", func(ctx context.Context, c *rpc3.Caller) numbers {
				stopping = c.ShuttingDown()
				return rpc3.FromChan(ctx, ticks)
			})
			return func() error {
				select {
				case <-stopping:
					r.Close()
				default:
				}
				select {
				case ticks <- 1:
				default:
				}
				return nil
			}, nil
		}}))
		guest := rpc3.New(rpc3.Config{})
		conn, err := room.Join(t.Context(), s.Clients[0].Conn, guest, room.Query{Kind: "match", Create: true})
		require.NoError(t, err)

		echoed, err := streamOf(t, guest.To(conn), "Echo", countTo(30_000, nil))
		require.NoError(t, err)
		assert.True(t, slices.Equal(upTo(30_000), echoed))

		stopped := make(chan error)
		time.AfterFunc(settle, func() { stopped <- s.Server.Peer.Shutdown(t.Context()) })
		ticks, err := streamOf(t, guest.To(conn), "Ticks")
		assert.Greater(t, len(ticks), 100)
		assert.ErrorIs(t, err, peer.ErrClosed)
		assert.NoError(t, <-stopped)
	})
}
