package room

import (
	"context"
	"errors"
	"fmt"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/protocol"
)

// A list travels on an inner connection of its own, as one message for each room
// and then an empty one. So it needs no RPC at the client, and no Poll at the host.

// List returns the rooms that match, full and locked ones too, but no private
// one. The zero Query matches all. In a fleet, those of
// the other servers follow the host's own. The host sends at most [Config.MaxListed].
func List(ctx context.Context, via *peer.Conn, q Query) ([]Info, error) {
	if via == nil {
		return nil, errors.New("room: list: the connection is nil")
	}
	reader := &listReader{done: make(chan error, 1)}
	conn, err := ask(ctx, Via(via), &protocol.Request{Verb: protocol.List, ID: q.ID, Kind: q.Kind, Labels: q.Labels}, reader)
	if err != nil {
		return nil, fmt.Errorf("room: list: %w", err)
	}
	defer conn.Close()
	select {
	case err = <-reader.done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("room: list: %w", err)
	}
	return reader.rooms, nil
}

// A listReader is the client's [peer.Handler] and [peer.Receiver] for one list.
type listReader struct {
	conn     *peer.Conn
	rooms    []Info
	finished bool
	done     chan error
}

func (l *listReader) Open(conn *peer.Conn) peer.Receiver {
	l.conn = conn
	return l
}

func (l *listReader) Drain(context.Context) {}
func (l *listReader) Closed(cause error)    { l.finish(cause) }

func (l *listReader) Receive(messages []peer.Message) {
	for _, m := range messages {
		l.conn.Release(m)
		switch listing, ok := protocol.ParseListing(m.Data); {
		case l.finished:
		case len(m.Data) == 0:
			l.finish(nil)
		case !ok || len(l.rooms) == mostListed:
			l.finish(refusal(peer.ErrProtocol, "the list is malformed or too long"))
		default:
			l.rooms = append(l.rooms, Info(listing))
		}
	}
}

func (l *listReader) finish(err error) {
	if !l.finished {
		l.finished = true
		l.done <- err
	}
}

// A listWriter is the host's [peer.Handler] and [peer.Receiver] for one list.
type listWriter struct {
	seating *seating
	conn    *peer.Conn
}

func (l *listWriter) Open(*peer.Conn) peer.Receiver { return l }
func (l *listWriter) Drain(context.Context)         {}
func (l *listWriter) Closed(error)                  {}

func (l *listWriter) Receive([]peer.Message) {
	l.conn.Abort(refusal(peer.ErrProtocol, "a message on the connection of a list"))
}

// answer sends the list, and closes the connection.
func (l *listWriter) answer(a transport.Applicant, q Query) {
	l.conn = a.Conn().(*peer.Conn)
	if !a.Welcome(transport.Welcome{Handler: l}) {
		return
	}
	for _, room := range l.seating.list(q) {
		if !l.send((*protocol.Listing)(&room).Append(nil)) {
			return
		}
	}
	l.send(nil)
	_ = l.conn.Close()
}

// send reports whether the connection is still open.
func (l *listWriter) send(message []byte) bool {
	held := peer.Delivery{Hold: true}
	err := l.conn.WaitRoom(l.conn.Context(), len(message), held)
	if err == nil {
		err = l.conn.Send(message, held)
	}
	if err != nil {
		l.conn.Abort(err)
	}
	return err == nil
}
