package answers

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// A conn has a full queue until room closes.
type conn struct {
	room chan struct{}
	sent []string
	ids  []uint64
	end  error
}

func (c *conn) Abort(cause error) { c.end = cause }

func failure(code errors.Code, name string) *message.Answer {
	return &message.Answer{Kind: message.KindFailure, Failure: errors.Remote{Code: code, Function: name}}
}

func (c *conn) WaitRoom(context.Context, int, peer.Delivery) error {
	<-c.room
	return nil
}

func (c *conn) Send(data []byte, _ peer.Delivery) error {
	select {
	case <-c.room:
	default:
		return peer.ErrQueueFull
	}
	var a message.Answer
	a.Parse(data)
	c.sent = append(c.sent, a.Failure.Error())
	c.ids = append(c.ids, a.ID)
	return nil
}

func TestFailuresThatHaveNoRoomAreSentAsOneCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &conn{room: make(chan struct{})}
		s := &Sender{Conn: c}
		for range 3 {
			assert.True(t, s.Report(failure(errors.Forbidden, "F")))
		}
		close(c.room)
		synctest.Wait()
		s.Report(failure(errors.Busy, "G"))
		assert.Equal(t, []string{"call F: forbidden: one of 3 failures that came too fast to report each", "call G: busy"}, c.sent)
	})
}

func TestRefusalsThatHaveNoRoomAreEachSentLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &conn{room: make(chan struct{})}
		s := &Sender{Conn: c}
		for i, name := range []string{"F", "F", "G", "F"} {
			s.Refuse(uint64(i+1), errors.Remote{Code: errors.Busy, Function: name})
		}
		close(c.room)
		synctest.Wait()
		assert.Equal(t, []uint64{1, 2, 3, 4}, c.ids)
		assert.Equal(t, []string{"call F: busy", "call F: busy", "call G: busy", "call F: busy"}, c.sent)
		assert.Zero(t, s.refusals.cost)
		assert.NoError(t, c.end)
	})
}

func TestTooManyWaitingRefusalsEndTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &conn{room: make(chan struct{})}
		defer close(c.room)
		s := &Sender{Conn: c}
		for id := range uint64(maxBacklog / reasonCost) {
			s.Refuse(id+1, errors.Remote{Code: errors.Code(id % 2), Function: "F"})
		}
		assert.ErrorIs(t, c.end, peer.ErrTooSlow)
	})
}
