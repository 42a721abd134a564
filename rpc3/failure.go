package rpc3

import (
	"context"
	"fmt"
	"strings"

	"github.com/farcall/farcall/errors"
)

// A failure is an *errors.Remote with no Function until it leaves the receiver.
// One that has a Function came from a call that a handler made.

func refusef(code errors.Code, format string, args ...any) error {
	return &errors.Remote{Code: code, Message: fmt.Sprintf(format, args...)}
}

func refuseArgument(which string, err error) error {
	code := errors.BadArguments
	for _, own := range [...]errors.Code{errors.NetworkIDManagerUnavailable, errors.Forbidden, errors.Busy} {
		if errors.Is(err, own) {
			code = own
		}
	}
	return refusef(code, "%s: %v", which, err)
}

func refuseResult(err error) error {
	if err == nil {
		return nil
	}
	return refusef(errors.BadResult, "%v", err)
}

// failureOf turns user code's error into what the caller of name is told. One
// with no code gets the fallback.
func failureOf(name string, err error, fallback errors.Code) *errors.Remote {
	f := &errors.Remote{Code: fallback, Function: name, Message: err.Error()}
	remote, wraps := errors.AsType[*errors.Remote](err)
	code, coded := errors.AsType[errors.Code](err)
	switch {
	case wraps && (remote.Function == "" || remote.Function == name && error(remote) == err): //nolint:errorlint // this very error, not one that wraps it
		f.Code, f.Message = remote.Code, remote.Message
	case wraps && code < errors.FirstApplicationCode && code != errors.Busy && code != errors.DeadlineExceeded:
		// That another function is not registered, say, is not true of this one.
	case coded:
		text := code.Error() // Remote.Error adds it again
		f.Code, f.Message = code, strings.TrimPrefix(strings.TrimSuffix(f.Message, ": "+text), text+": ")
		if f.Message == text {
			f.Message = ""
		}
	case errors.Is(err, context.DeadlineExceeded) && fallback == errors.HandlerFailed:
		f.Code, f.Message = errors.DeadlineExceeded, ""
	}
	return f
}
