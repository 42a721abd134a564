package peer

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/farcall/farcall/internal/size"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/handshake"
)

// Why [Peer.Dial] failed. Test with [errors.Is].
var (
	ErrNoAnswer         = errors.New("no answer")
	ErrNotAccepting     = errors.New("not accepting connections")
	ErrFull             = errors.New("server full")
	ErrBanned           = errors.New("banned")
	ErrBadCredentials   = errors.New("bad credentials")
	ErrWrongVersion     = errors.New("wrong version")
	ErrWrongFingerprint = errors.New("wrong fingerprint")
	ErrUntrusted        = errors.New("certificate not trusted")
)

// Why a connection ended: the [context.Cause] of its context. Test with
// [errors.Is]. The last four may be either end's verdict; if the other's, the
// cause matches [ErrClosedByRemote] too.
var (
	// ErrClosed is the cause when this end closed the connection. Sending on a
	// connection that has ended, for any reason, fails with it too.
	ErrClosed         = errors.New("connection closed")
	ErrClosedByRemote = errors.New("closed by the other end")
	ErrTimeout        = errors.New("connection timed out")
	// ErrReset means that the other end has restarted, or has forgotten the connection.
	ErrReset = errors.New("connection reset")
	// ErrTooSlow means that one end could not keep up with what it was sent.
	ErrTooSlow = errors.New("too slow")
	// ErrOverLimit means that one end exceeded a rate limit or a memory budget.
	ErrOverLimit = errors.New("over a limit")
	// ErrProtocol means that one end sent something malformed.
	ErrProtocol = errors.New("protocol violation")
	// ErrReplaced means that a newer connection of the same player has taken this one's place.
	ErrReplaced = errors.New("replaced by a newer connection")
)

// Why a message was not queued. Test with [errors.Is].
var (
	ErrQueueFull = errors.New("send queue full")
	ErrTooLarge  = size.ErrTooLarge
)

// A CloseError is one end's decision to refuse or close a connection.
type CloseError struct {
	// Err is the kind: one of this package's errors. Nil counts as [ErrClosed].
	Err error
	// Reason is the deciding end's explanation, as it gave it. It may be empty.
	Reason string
	// Remote says that the other end closed an established connection.
	Remote bool
}

// Error quotes the reason, which may come from the other end.
func (e *CloseError) Error() string {
	text := e.Unwrap().Error()
	if e.Remote && !errors.Is(e.Err, ErrClosedByRemote) {
		text = ErrClosedByRemote.Error() + ": " + text
	}
	if e.Reason != "" {
		text += ": " + strconv.Quote(e.Reason)
	}
	return text
}

// Unwrap returns Err.
func (e *CloseError) Unwrap() error { return cmp.Or(e.Err, ErrClosed) }

// Is makes whatever the other end closed match [ErrClosedByRemote].
func (e *CloseError) Is(target error) bool { return e.Remote && target == ErrClosedByRemote }

var codeErrors = [...]error{
	handshake.CodeClosed:         ErrClosedByRemote,
	handshake.CodeNotAccepting:   ErrNotAccepting,
	handshake.CodeFull:           ErrFull,
	handshake.CodeBanned:         ErrBanned,
	handshake.CodeBadCredentials: ErrBadCredentials,
	handshake.CodeWrongVersion:   ErrWrongVersion,
	handshake.CodeTooSlow:        ErrTooSlow,
	handshake.CodeProtocol:       ErrProtocol,
	handshake.CodeOverLimit:      ErrOverLimit,
	handshake.CodeNoRoom:         transport.ErrNoRoom,
	handshake.CodeRefused:        transport.ErrRefused,
	handshake.CodeRoomFailed:     transport.ErrRoomFailed,
	handshake.CodeMoved:          transport.ErrMoved,
	handshake.CodeElsewhere:      transport.ErrElsewhere,
	handshake.CodeReplaced:       ErrReplaced,
}

// errorOf turns the other end's goodbye into an error.
func errorOf(g handshake.Goodbye, established bool) *CloseError {
	e := &CloseError{Err: ErrClosedByRemote, Reason: g.Reason, Remote: established}
	if int(g.Code) < len(codeErrors) && codeErrors[g.Code] != nil {
		e.Err = codeErrors[g.Code]
	}
	return e
}

// goodbyeOf turns an error into what the other end is told. One of no known
// kind gets the fallback.
func goodbyeOf(err error, fallback handshake.Code) handshake.Goodbye {
	g, kind := handshake.Goodbye{Code: fallback, Reason: err.Error()}, ErrClosed
	for code, known := range codeErrors {
		if code != int(handshake.CodeClosed) && errors.Is(err, known) {
			g.Code, kind = handshake.Code(code), known
		}
	}
	if closed, ok := errors.AsType[*CloseError](err); ok {
		g.Reason = cmp.Or(closed.Reason, closed.Unwrap().Error())
	}
	if g.Reason == kind.Error() {
		g.Reason = "" // the code says as much
	}
	return g
}
