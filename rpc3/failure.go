package rpc3

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/details"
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
// with no code gets the fallback. All of its text is kept, except what the code says anyway.
func failureOf(name string, err error, fallback errors.Code) *errors.Remote {
	f := &errors.Remote{Code: fallback, Function: name, Message: err.Error()}
	remote, wraps := errors.AsType[*errors.Remote](err)
	code, coded := errors.AsType[errors.Code](err)
	switch {
	case wraps && error(remote) == err && (remote.Function == "" || remote.Function == name): //nolint:errorlint // this very error, not one that wraps it
		f.Code, f.Message = remote.Code, remote.Message
	case wraps && remote.Function == "":
		f.Code = remote.Code
		f.Message = strings.TrimSuffix(strings.Replace(f.Message, remote.Error(), remote.Message, 1), ": ")
	case wraps && !passesThrough(code):
		// That another function is not registered, say, is not true of this one.
	case coded:
		f.Code, f.Message = code, withoutCode(f.Message, code)
	case errors.Is(err, context.DeadlineExceeded) && fallback == errors.HandlerFailed:
		f.Code = errors.DeadlineExceeded
		if f.Message == context.DeadlineExceeded.Error() {
			f.Message = ""
		}
	}
	// The details of another function's failure belong with its code.
	own := !wraps || remote.Function == "" || remote.Code == f.Code
	list := slices.DeleteFunc(details.Of(err), func(d details.Detail) bool { return !own && d.Value == nil })
	details.Attach(f, details.Annex{Details: list})
	return f
}

// passesThrough reports whether the code of a call that a handler made is also true of the handler's own call.
func passesThrough(code errors.Code) bool {
	return code >= errors.FirstApplicationCode || code == errors.Busy || code == errors.DeadlineExceeded
}

// withoutCode takes the code's own words off either end of an error's text, as [errors.Remote.Error] adds them again.
func withoutCode(text string, code errors.Code) string {
	words := code.Error()
	if text == words {
		return ""
	}
	return strings.TrimPrefix(strings.TrimSuffix(text, ": "+words), words+": ")
}
