package e2e_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/js/e2e/internal/yard"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const errSoldOut = errors.FirstApplicationCode

type (
	stock struct{ Left int }
	door  struct{ netid.Object }
	who   struct {
		ID   uint64
		Addr string
	}
	exact struct {
		Big     uint64
		Small   int64
		ByID    map[uint64]string
		ByPoint map[[2]int]bool
		Names   map[string]int
		When    time.Time
	}
)

// A game is the server that the scenarios call. js/test/e2e/stage.ts declares its functions.
type game struct {
	peer *peer.Peer
	rpc  *rpc3.RPC
	host *room.Host
	// cancelled gets a value when a caller has given up on Wait or Count.
	cancelled chan struct{}

	mu       sync.Mutex
	recorded map[int][]int // by channel
}

func newGame(t *testing.T) *game {
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	g := &game{
		rpc:       rpc3.New(rpc3.Config{Objects: netid.NewManager(), Logger: logger}),
		cancelled: make(chan struct{}, 16),
		recorded:  map[int][]int{},
	}
	g.registerCalls()
	g.registerValues(t)
	g.registerStreams()
	g.hostRooms(t)

	var err error
	g.peer, err = peer.Listen("127.0.0.1:0", g.rpc, peer.Config{Admit: admit, Version: "v1", Logger: logger})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.peer.Close()) })
	return g
}

func admit(_ context.Context, a peer.Applicant) (any, error) {
	switch a.Credentials {
	case "wrong":
		return nil, errors.New("wrong password")
	case "crowd":
		return nil, peer.ErrFull
	case "ada":
		return "ada", nil
	}
	return nil, nil
}

func (g *game) registerCalls() {
	rpc := g.rpc
	rpc.OnConnect(func(conn *peer.Conn) { _ = rpc.To(conn).Call("Greet", "hello") }) // the client may have left already
	rpc.MustRegister("Add", func(a, b int) int { return a + b })
	rpc.MustRegister("Buy", func(item string) error {
		return errors.WithDetail(fmt.Errorf("no %s: %w", item, errSoldOut), stock{Left: 2})
	})
	rpc.MustRegister("Tag", func(c *rpc3.Caller) error { return c.SetReplyHeader("tag", c.Header("tag")+"!") })
	rpc.MustRegister("Ask", func(ctx context.Context, c *rpc3.Caller, n int) (int, error) {
		return rpc3.Invoke[int](ctx, rpc.To(c.Conn()), "Double", n)
	})
	rpc.MustRegister("Wait", func(ctx context.Context, c *rpc3.Caller) error {
		if err := rpc.To(c.Conn()).Call("Waiting"); err != nil {
			return err
		}
		<-ctx.Done()
		g.cancelled <- struct{}{}
		return ctx.Err()
	})
	rpc.MustRegister("Waited", func(ctx context.Context) error {
		select {
		case <-g.cancelled:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	rpc.MustRegister("Record", func(channel, n int, _ []byte) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.recorded[channel] = append(g.recorded[channel], n)
	})
	rpc.MustRegister("Recorded", func(channel int) []int {
		g.mu.Lock()
		defer g.mu.Unlock()
		return append([]int{}, g.recorded[channel]...)
	})
	rpc.MustRegister("Kick", func(c *rpc3.Caller, reason string) error { return c.Conn().CloseWithReason(reason) })
	rpc.MustRegister("Who", func(c *rpc3.Caller) who { return who{c.Conn().ID(), c.Addr().String()} })
}

func (g *game) registerValues(t *testing.T) {
	rpc := g.rpc
	rpc.MustRegister("Echo", func(value any) any { return value })
	rpc.MustRegister("Exact", func(values exact) exact { return values })
	rpc.MustRegister("Flood", func(c *rpc3.Caller, count int) error {
		for range count {
			if err := rpc.To(c.Conn()).Call("Chunk", make([]byte, 100_000)); err != nil {
				return err
			}
		}
		return nil
	})

	front := &door{}
	require.NoError(t, rpc.Objects().AddWithID(front, 1<<62+1))
	rpc.MustRegister("Door", func() *door { return front })
	require.NoError(t, rpc.RegisterMethod("Door.Knock", func(_, visitor *door) netid.ID { return visitor.NetworkID() }))
}

func (g *game) hostRooms(t *testing.T) {
	host, err := room.NewHost(g.rpc, room.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, host.Close()) })
	g.host = host
	open := func(r *room.Room) (func() error, error) {
		r.RPC().MustRegister("Map", func() string { return r.Info().Labels["map"] })
		r.RPC().MustRegister("MoveMe", func(ctx context.Context, c *rpc3.Caller) error {
			next, err := host.Create(ctx, "duel", map[string]string{"map": "next"})
			if err != nil {
				return err
			}
			return r.Move(next, c.Conn())
		})
		return nil, nil
	}
	require.NoError(t, host.Define("duel", room.Kind{MaxClients: 1, Rate: 60, Open: open}))
	require.NoError(t, host.Define("home", home))
	require.NoError(t, host.Define("field", playingField))
	require.NoError(t, host.Define("yard", yard.Kind))
	require.NoError(t, host.Define("tower", tower))
}
