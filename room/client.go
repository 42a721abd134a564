package room

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/protocol"
	"github.com/farcall/farcall/room/internal/referral"
	"github.com/farcall/farcall/rpc3"
)

// Join enters a room of the host at the other end of via, and returns the
// connection to it, which rpc serves. Closing that leaves the room. via may be a
// connection to another room.
//
// A seat that is reserved or held for the client comes first, and then the fullest
// room that has a free one. If the rooms that match are all full, Join fails with
// [peer.ErrFull], and if there is none, with [ErrNotFound].
//
// If the host is in a fleet, the room may be on another server. Join then dials that
// too, without the client's credentials, and closes that connection when the room is left.
func Join(ctx context.Context, via *peer.Conn, rpc *rpc3.RPC, q Query) (*peer.Conn, error) {
	if q.Create {
		return join(ctx, via, rpc, protocol.JoinOrCreate, q)
	}
	return join(ctx, via, rpc, protocol.Join, q)
}

// Create is like [Join], but always makes a new room.
func Create(ctx context.Context, via *peer.Conn, rpc *rpc3.RPC, kind string, labels map[string]string) (*peer.Conn, error) {
	if kind == "" {
		return nil, errors.New("room: create: the kind is empty")
	}
	return join(ctx, via, rpc, protocol.Create, Query{Kind: kind, Labels: labels})
}

func join(ctx context.Context, via *peer.Conn, rpc *rpc3.RPC, verb protocol.Verb, q Query) (*peer.Conn, error) {
	switch {
	case via == nil || rpc == nil:
		return nil, errors.New("room: join: the connection or the RPC is nil")
	case q.ID == "" && q.Kind == "":
		return nil, errors.New("room: join: the query needs an ID or a Kind")
	}
	via = Via(via)
	request := protocol.Request{Verb: verb, ID: q.ID, Kind: q.Kind, Labels: q.Labels}
	leaving := transport.Of(via).Leaving()
	conn, err := enter(ctx, via, request, rpc)
	// The request may have overtaken the goodbye to a room that has just been left, and found that seat taken.
	if len(leaving) > 0 && (errors.Is(err, peer.ErrFull) || errors.Is(err, peer.ErrOverLimit)) && awaitAll(ctx, leaving) {
		conn, err = enter(ctx, via, request, rpc)
	}
	if err != nil {
		return nil, fmt.Errorf("room: join: %w", err)
	}
	return conn, nil
}

// enter asks the host for a seat, and follows it if it refers the client to another server.
// The room there may close while the client is on its way. If any other will do, the client then asks once more.
func enter(ctx context.Context, via *peer.Conn, request protocol.Request, rpc *rpc3.RPC) (*peer.Conn, error) {
	request.Token = tokenOf(rpc, via)
	for mayAskAgain := request.ID == ""; ; mayAskAgain = false {
		conn, err := ask(ctx, via, &request, rpc)
		refused, ok := errors.AsType[*peer.CloseError](err)
		if !ok || !errors.Is(refused.Err, transport.ErrElsewhere) {
			return conn, err
		}
		conn, err = enterElsewhere(ctx, via, refused.Reason, request, rpc)
		seatHasGone := errors.Is(err, ErrNotFound) || errors.Is(err, peer.ErrNotAccepting)
		if !seatHasGone || !mayAskAgain {
			return conn, err
		}
	}
}

// enterElsewhere takes the seat that a referral, which is the reason of a refusal, is for.
func enterElsewhere(ctx context.Context, via *peer.Conn, reason string, request protocol.Request, rpc *rpc3.RPC) (*peer.Conn, error) {
	detour, err := follow(ctx, via, reason)
	if err != nil {
		return nil, err
	}
	request.Token = tokenOf(rpc, detour)
	conn, err := ask(ctx, detour, &request, rpc)
	if err != nil {
		_ = detour.Close() // which cannot fail
		if errors.Is(err, transport.ErrElsewhere) {
			return nil, refusal(peer.ErrProtocol, "the client was sent on a second time")
		}
		return nil, err
	}
	context.AfterFunc(conn.Context(), func() {
		// The room hears the client's own goodbye first, with its reason.
		awaitAll(detour.Context(), transport.Of(detour).Leaving())
		_ = detour.Close()
	})
	return conn, nil
}

// follow dials the server that a referral names, if the host may send the client there.
func follow(ctx context.Context, via *peer.Conn, reason string) (*peer.Conn, error) {
	to, err := referral.Parse(reason)
	if err == nil {
		err = to.Check(addressOf(via))
	}
	if err != nil {
		return nil, refusal(peer.ErrProtocol, "the host sent the client on, but %v", err)
	}
	detour, err := transport.Of(via).Detour(ctx, to.Addr, to.Ticket)
	if err != nil {
		return nil, fmt.Errorf("the room's server: %w", err)
	}
	return detour.(*peer.Conn), nil
}

// addressOf returns where a connection leads, with a scheme unless it is by UDP.
func addressOf(conn *peer.Conn) string {
	if conn.Carrier() == peer.UDP {
		return conn.RemoteAddr().String()
	}
	return conn.DialledAddr()
}

// awaitAll reports whether all the channels closed before ctx ended.
func awaitAll(ctx context.Context, channels []<-chan struct{}) bool {
	for _, ch := range channels {
		select {
		case <-ch:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// tokenOf returns the secret by which a host knows rpc on a later connection. It
// differs for each host's key, or else its address, so that one server cannot use it on another.
func tokenOf(rpc *rpc3.RPC, via *peer.Conn) string {
	host := cmp.Or(transport.Of(via).ListenerKey(), via.DialledAddr())
	if host == "" {
		return ""
	}
	secret := &rpchook.Of(rpc).Rooms().Secret
	secret.CompareAndSwap(nil, new(rand.Text()))
	sum := sha256.Sum256([]byte(*secret.Load() + host))
	return string(sum[:protocol.TokenSize])
}

// ask sends a request, and returns the connection that it opens.
func ask(ctx context.Context, via *peer.Conn, request *protocol.Request, handler peer.Handler) (*peer.Conn, error) {
	if max(len(request.ID), len(request.Kind)) > protocol.MaxName {
		return nil, refusal(ErrNotFound, "an ID or a kind has at most %d bytes", protocol.MaxName)
	}
	if err := checkLabels(request.Labels, protocol.MaxLabels); err != nil {
		return nil, err
	}
	conn, err := transport.Of(via).Enter(ctx, request.Append(nil), handler)
	if err != nil {
		return nil, err
	}
	return conn.(*peer.Conn), nil
}

// Of describes the room that a connection is to, as it was at the join. It works
// at both ends, and reports false for a connection that is to no room, and for nil.
func Of(conn *peer.Conn) (room Info, ok bool) {
	if conn == nil {
		return Info{}, false
	}
	listing, ok := protocol.ParseListing(transport.Of(conn).Reply())
	if !ok {
		return Info{}, false
	}
	return Info(listing), true
}

// Via returns the dialled connection that carries a connection to a room. Given any other, or nil, it returns that.
// At a client that was sent on to another server, it returns the one that [Join] was given.
func Via(conn *peer.Conn) *peer.Conn {
	if conn == nil {
		return nil
	}
	return transport.Of(conn).Home().(*peer.Conn)
}

// Next takes the cause of a connection's end. If that is [ErrMoved], it returns
// the query for the room in which a seat is reserved.
func Next(cause error) (q Query, ok bool) {
	closed, ok := errors.AsType[*peer.CloseError](cause)
	if !ok || !errors.Is(closed.Err, ErrMoved) {
		return Query{}, false
	}
	return Query{ID: closed.Reason}, true
}
