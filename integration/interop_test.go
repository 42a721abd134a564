package integration_test

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

// These are the cases of gRPC's interoperability list (doc/interop-test-descriptions.md
// in github.com/grpc/grpc) that are about calls, rather than HTTP/2, compression or
// credentials. Each has its name and its sizes from there.

var (
	sizesUp   = []int{27182, 8, 1828, 45904}
	sizesDown = []int{31415, 9, 2653, 58979}
)

const largeUp, largeDown = 271828, 314159

// A parcel asks for an answer of a size, or for a failure.
type parcel struct {
	Load []byte
	Want int
	Code errors.Code
	Text string
}

func filler(size int) []byte { return bytes.Repeat([]byte{byte(size)}, size) }

// depot is the service under test.
type depot struct{ ends tape[error] } // how its streams of parcels have failed

func (*depot) Nothing() {}

func (*depot) One(c *rpc3.Caller, p parcel) ([]byte, error) {
	for _, key := range []string{"plain", "binary"} {
		if value := c.Header(key); value != "" {
			if err := c.SetReplyHeader(key, value); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case p.Code != 0:
		return nil, &errors.Remote{Code: p.Code, Message: p.Text}
	case !bytes.Equal(p.Load, filler(len(p.Load))):
		return nil, errors.New("the load is damaged")
	}
	return filler(p.Want), nil
}

func (d *depot) Weigh(parcels iter.Seq2[parcel, error]) (total int, err error) {
	for p, err := range parcels {
		if err != nil {
			d.ends.add(err)
			return 0, err
		}
		total += len(p.Load)
	}
	return total, nil
}

func (*depot) Many(sizes []int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, size := range sizes {
			if !yield(filler(size)) {
				return
			}
		}
	}
}

func (d *depot) Trade(c *rpc3.Caller, parcels iter.Seq2[parcel, error]) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for p, err := range parcels {
			if err != nil {
				d.ends.add(err)
				yield(nil, err)
				return
			}
			if p.Want+int(p.Code) > 0 && !yield(d.One(c, p)) {
				return
			}
		}
	}
}

// A depotClient has stubs for a depot, and one that the depot lacks.
type depotClient struct {
	Nothing, Absent func(context.Context) error
	One             func(context.Context, parcel) ([]byte, error)
	Weigh           func(context.Context, iter.Seq2[parcel, error]) (int, error)
	Many            func(context.Context, []int) iter.Seq2[[]byte, error]
	Trade           func(context.Context, iter.Seq2[parcel, error]) iter.Seq2[[]byte, error]
}

type interop struct {
	*scene
	depotClient
	depot depot
}

func (c *interop) bind(to rpc3.Target, service string) {
	require.NoError(c.t, rpc3.Bind(to, service, &c.depotClient))
}

// queue returns a stream that begins with the parcels, and the channel that goes on with it.
func queue(ctx context.Context, parcels ...parcel) (iter.Seq2[parcel, error], chan parcel) {
	ch := make(chan parcel, len(parcels)+1)
	for _, p := range parcels {
		ch <- p
	}
	return rpc3.FromChan(ctx, ch), ch
}

// only returns a stream that ends after the parcels.
func only(parcels ...parcel) iter.Seq2[parcel, error] {
	stream, ch := queue(context.Background(), parcels...)
	close(ch)
	return stream
}

func assertFillers(t *testing.T, sizes []int, got [][]byte) {
	t.Helper()
	assert.True(t, slices.EqualFunc(sizes, got, func(size int, b []byte) bool { return bytes.Equal(filler(size), b) }))
}

func (c *interop) checkStatus(t *testing.T, text string) {
	p := parcel{Code: errors.FirstApplicationCode + 2, Text: text}
	_, err := c.One(t.Context(), p)
	assert.Equal(t, text, assertRemote(t, err, p.Code, "Depot.One"))
	got, err := collect(c.Trade(t.Context(), only(p)))
	assert.Empty(t, got)
	assert.Equal(t, text, assertRemote(t, err, p.Code, "Depot.Trade"))
}

var interopCases = map[string]func(*testing.T, *interop){
	"empty_unary": func(t *testing.T, c *interop) { assert.NoError(t, c.Nothing(t.Context())) },
	"large_unary": func(t *testing.T, c *interop) {
		got, err := c.One(t.Context(), parcel{Load: filler(largeUp), Want: largeDown})
		require.NoError(t, err)
		assertFillers(t, []int{largeDown}, [][]byte{got})
	},
	"client_streaming": func(t *testing.T, c *interop) {
		var parcels []parcel
		for _, size := range sizesUp {
			parcels = append(parcels, parcel{Load: filler(size)})
		}
		total, err := c.Weigh(t.Context(), only(parcels...))
		require.NoError(t, err)
		assert.Equal(t, 74922, total)
	},
	"server_streaming": func(t *testing.T, c *interop) {
		got, err := collect(c.Many(t.Context(), sizesDown))
		require.NoError(t, err)
		assertFillers(t, sizesDown, got)
	},
	"ping_pong": func(t *testing.T, c *interop) {
		nth := func(i int) parcel { return parcel{Load: filler(sizesUp[i]), Want: sizesDown[i]} }
		parcels, next := queue(t.Context(), nth(0))
		var got [][]byte
		for answer, err := range c.Trade(t.Context(), parcels) {
			require.NoError(t, err)
			got = append(got, answer)
			if len(got) < len(sizesUp) {
				next <- nth(len(got))
			} else {
				close(next)
			}
		}
		assertFillers(t, sizesDown, got)
	},
	"empty_stream": func(t *testing.T, c *interop) {
		got, err := collect(c.Trade(t.Context(), only()))
		assert.NoError(t, err)
		assert.Empty(t, got)
	},
	// A reply has one set of headers, which comes with its end.
	"custom_metadata": func(t *testing.T, c *interop) {
		c.bind(c.toServer.Header("plain", "some words").Header("binary", "\xab\x00\xff"), "Depot")
		large := parcel{Load: filler(largeUp), Want: largeDown}
		var unary, streamed rpc3.ReplyHeaders
		_, err := c.One(unary.Capture(t.Context()), large)
		require.NoError(t, err)
		_, err = collect(c.Trade(streamed.Capture(t.Context()), only(large)))
		require.NoError(t, err)
		for _, reply := range []*rpc3.ReplyHeaders{&unary, &streamed} {
			assert.Equal(t, []string{"some words", "\xab\x00\xff"}, []string{reply.Get("plain"), reply.Get("binary")})
		}
	},
	"status_code_and_message": func(t *testing.T, c *interop) { c.checkStatus(t, "the shelf is empty") },
	"special_status_message":  func(t *testing.T, c *interop) { c.checkStatus(t, "\t\n spaces,\r\n Ω and 🚚 \n") },
	"unimplemented_method": func(t *testing.T, c *interop) {
		assertRemote(t, c.Absent(t.Context()), errors.FunctionNotRegistered, "Depot.Absent")
	},
	"unimplemented_service": func(t *testing.T, c *interop) {
		c.bind(c.toServer, "Nowhere")
		assertRemote(t, c.Nothing(t.Context()), errors.FunctionNotRegistered, "Nowhere.Nothing")
	},
	"cancel_after_begin": func(t *testing.T, c *interop) {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := c.Weigh(ctx, func(func(parcel, error) bool) { cancel() })
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, c.depot.ends.await(c.scene, 1)[0], context.Canceled)
	},
	"cancel_after_first_response": func(t *testing.T, c *interop) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		parcels, _ := queue(ctx, parcel{Load: filler(sizesUp[0]), Want: sizesDown[0]})
		var errs []error
		for _, err := range c.Trade(ctx, parcels) {
			errs = append(errs, err)
			cancel()
		}
		require.Len(t, errs, 2)
		assert.NoError(t, errs[0])
		assert.ErrorIs(t, errs[1], context.Canceled)
		assert.ErrorIs(t, c.depot.ends.await(c.scene, 1)[0], context.Canceled)
	},
	"timeout_on_sleeping_server": func(t *testing.T, c *interop) {
		for _, timeout := range []time.Duration{time.Millisecond, settle} { // before the handler has started, and after
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			parcels, _ := queue(ctx, parcel{Load: filler(sizesUp[0])})
			_, err := collect(c.Trade(ctx, parcels))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			cancel()
		}
		c.depot.ends.await(c.scene, 1)
	},
}

func TestTheCasesOfGRPCsInteropList(t *testing.T) {
	for name, test := range interopCases {
		t.Run(name, func(t *testing.T) {
			in(t, []setting{threaded, polledLossy}, func(t *testing.T, s *scene) {
				s.connect(1)
				c := &interop{scene: s}
				require.NoError(t, s.server.RegisterService("Depot", &c.depot))
				c.bind(s.toServer, "Depot")
				test(t, c)
				s.awaitNoStreams()
			})
		})
	}
}
