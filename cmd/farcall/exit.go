package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"

	"github.com/farcall/farcall/cmd/farcall/internal/jsonvalue"
	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/details"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitRefused     = 4
	exitRemote      = 5
	exitTimeout     = 6
	exitInterrupted = 130
)

// An exit is a way to end. Its kind names it in JSON.
type exit struct {
	code          int
	kind, meaning string
}

var exits = []exit{
	{exitOK, "", "success"},
	{exitFailed, "failed", "a failure on this machine, such as a file that cannot be read"},
	{exitUsage, "usage", "a mistake in the command line"},
	{exitUnreachable, "unreachable", "no answer, or the connection was lost"},
	{exitRefused, "refused", "the server was not trusted, or did not admit this client"},
	{exitRemote, "remote", "the server refused or failed the call"},
	{exitTimeout, "timeout", "connected, but no result in time"},
	{exitInterrupted, "interrupted", "interrupted before there was a result"},
}

func exitOf(err error) exit {
	code := exitCodeOf(err)
	return exits[slices.IndexFunc(exits, func(e exit) bool { return e.code == code })]
}

func exitCodeOf(err error) int {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case errors.As(err, new(usageError)):
		return exitUsage
	case is(context.Canceled):
		return exitInterrupted
	case is(peer.ErrClosed, peer.ErrClosedByRemote, peer.ErrTimeout, peer.ErrReset, peer.ErrProtocol, peer.ErrNoAnswer, room.ErrMoved),
		errors.As(err, new(*net.DNSError)):
		return exitUnreachable
	case is(peer.ErrUntrusted, peer.ErrWrongFingerprint, peer.ErrBadCredentials, peer.ErrWrongVersion,
		peer.ErrBanned, peer.ErrFull, peer.ErrNotAccepting, room.ErrNotFound, room.ErrRefused):
		return exitRefused
	case is(context.DeadlineExceeded): // whichever end noticed first
		return exitTimeout
	case errors.As(err, new(*errors.Remote)), is(room.ErrFailed):
		return exitRemote
	default:
		return exitFailed
	}
}

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A hinted is an error with advice on what to do about it.
type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

func withHint(err error, hint string) error { return hinted{err, hint} }

// A callFailure is the error of the call command, with the headers that came with it.
type callFailure struct {
	error
	headers map[string]string
}

func (c callFailure) Unwrap() error { return c.error }

// A failure is an error in JSON.
type failure struct {
	Kind    string         `json:"kind"`
	Message string         `json:"message"`
	Hint    string         `json:"hint,omitempty"`
	Remote  *remoteFailure `json:"remote,omitempty"`
	// NotRun says that the call command's handler certainly never started.
	NotRun  bool              `json:"not_run,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Details []detail          `json:"details,omitempty"`
}

// A detail is a value that a handler has attached to its error.
type detail struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

func detailsOf(err error) (list []detail) {
	for _, d := range details.Of(err) {
		value, err := jsonvalue.Format(codec.Raw(d.Encoded), jsonvalue.ForPrograms)
		if err != nil {
			value, _ = json.Marshal("cannot be shown: " + err.Error()) // a string always can
		}
		list = append(list, detail{d.Type, value})
	}
	return list
}

type remoteFailure struct {
	Code     errors.Code `json:"code"`
	Meaning  string      `json:"meaning"`
	Function string      `json:"function"`
	Message  string      `json:"message"`
}

func failureOf(err error) failure {
	f := failure{Kind: exitOf(err).kind, Message: err.Error(), Details: detailsOf(err)}
	if c, ok := errors.AsType[callFailure](err); ok {
		f.NotRun, f.Headers = errors.Is(err, rpc3.ErrNotRun), c.headers
	}
	if h, ok := errors.AsType[hinted](err); ok {
		f.Hint = h.hint
	}
	if r, ok := errors.AsType[*errors.Remote](err); ok {
		f.Remote = &remoteFailure{r.Code, r.Code.Error(), r.Function, r.Message}
	}
	return f
}

// fail reports an error, and returns its exit code.
func (e *env) fail(err error) int {
	f := failureOf(err)
	if e.json && e.out.Err() == nil {
		e.out.JSON(map[string]failure{"error": f})
		return exitCodeOf(err)
	}
	if f.Remote != nil {
		f.Message += fmt.Sprintf(" (code %d)", f.Remote.Code)
	}
	e.log.Linef("farcall: %s", f.Message)
	for _, d := range f.Details {
		e.log.Linef("detail %s: %s", d.Type, d.Value)
	}
	e.log.Lines(f.Hint)
	return exitCodeOf(err)
}
