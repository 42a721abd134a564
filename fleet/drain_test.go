package fleet_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// drainBriefly returns the error of a Drain that has little time.
func (v *server) drainBriefly() error {
	soon, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	return v.Drain(soon)
}

// drainOnTheWay has a room of the second server close, and that server drain, while a client is on its way
// there. join asks the first server for a match, by WebSocket, and returns the ID of the room that it gets.
func drainOnTheWay(s *scene, join func() string) {
	t, other, leaving := s.t, s.servers[0], s.servers[1]
	r := s.create(leaving, nil)
	leaving.delay.Lock()
	joined := make(chan string, 1)
	go func() { joined <- join() }()
	assert.Eventually(t, func() bool { return r.Info().Clients == 1 }, 30*time.Second, time.Millisecond)
	r.Close()
	assert.ErrorIs(t, leaving.drainBriefly(), context.DeadlineExceeded, "a client that is on its way needs an answer")
	leaving.delay.Unlock()
	id := <-joined
	assert.True(t, strings.HasPrefix(id, other.ID()), id)
	assert.NoError(t, leaving.Drain(t.Context()))
}

// joinMatch returns the ID of the client's room. Any goroutine may call it.
func (c *client) joinMatch() string {
	p, err := c.try(rpc3.New(rpc3.Config{}), newMatch)
	assert.NoError(c.t, err)
	return p.room
}

func TestAClientAsksAgainIfItsSeatHasGoneOnTheWay(t *testing.T) {
	s := newScene(t, 2)
	drainOnTheWay(s, s.dial(s.servers[0].socketURL, "").joinMatch)
}

func TestAClientAtTheDoorOfARoomThatClosesIsSentToAnotherServer(t *testing.T) {
	s := newScene(t, 2)
	other, leaving := s.servers[0], s.servers[1]
	r, c := s.create(leaving, nil), s.clientOf(leaving, "")
	busy, free := make(chan struct{}), make(chan struct{})
	require.NoError(t, r.Post(func() {
		close(busy)
		<-free
	}))
	<-busy
	joined := make(chan string, 1)
	go func() { joined <- c.joinMatch() }()
	s.await(func(t *assert.CollectT) { assert.Equal(t, 1, r.Info().Clients) })
	assert.Error(t, leaving.drainBriefly())
	r.Close()
	close(free)
	assert.True(t, strings.HasPrefix(<-joined, other.ID()))
}

func TestADrainingServerGivesItsSeatsOnlyAsALastResort(t *testing.T) {
	s := newScene(t, 2)
	leaving := s.servers[1]
	r := s.create(leaving, nil)
	require.NoError(t, leaving.Drain(t.Context()))

	// This is what a member asks that has not heard of the drain yet.
	ask, err := record.Encode(record.Ask{Kind: "match", Mode: roomhook.JoinOrCreate, Try: roomhook.Join, Carrier: peer.UDP})
	require.NoError(t, err)
	conn, err := nats.Connect(leaving.URL())
	require.NoError(t, err)
	defer conn.Close()
	answer, err := conn.Request("farcall.default.seat."+leaving.ID(), ask, 10*time.Second)
	require.NoError(t, err)
	assert.Contains(t, string(answer.Data), "draining")

	s.await(func(t *assert.CollectT) {
		addrs, _ := s.servers[0].Resolve("game")(s.t.Context())
		assert.Len(t, addrs, 1)
	})
	assert.Equal(t, r.ID(), s.clientOf(s.servers[0], "").join(anyMatch).room)
}
