// Package errors holds the codes and the type with which a call fails.
//
// A [Code] is itself an error, so a caller branches with [Is]:
//
//	if errors.Is(err, errors.FunctionNotRegistered) { ... }
//
// An application declares its own codes from [FirstApplicationCode] up, and
// returns them, bare or wrapped, from its handlers.
//
// The package forwards the standard library's functions, so one import is
// enough.
package errors

import (
	"context"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/farcall/farcall/internal/details"
)

// A Code says why a call failed. Its number is part of the wire format.
type Code uint16

// The first seven codes have the numbers that RakNet's RPC3 gives them.
const (
	// NetworkIDManagerUnavailable: the call names an object, and the receiver has no netid.Manager.
	NetworkIDManagerUnavailable Code = iota
	// ObjectDoesNotExist: the object that a method was called on is unknown.
	ObjectDoesNotExist
	// FunctionIndexOutOfRange: the call names its function by an index that was never bound to a name.
	FunctionIndexOutOfRange
	// FunctionNotRegistered: nothing is registered under the name.
	FunctionNotRegistered
	// FunctionNoLongerRegistered: the name was registered once, and has been unregistered.
	FunctionNoLongerRegistered
	// MethodCalledAsFunction: the name is a method's, and the call names no object.
	MethodCalledAsFunction
	// FunctionCalledAsMethod: the name is a plain function's, and the call names an object.
	FunctionCalledAsMethod
	// BadArguments: the arguments do not fit the handler's parameters.
	BadArguments
	// Forbidden: the caller may not make this call.
	Forbidden
	// HandlerFailed: the handler returned an error that carries no code.
	HandlerFailed
	// HandlerPanicked: the handler panicked. The details are in the receiver's log only.
	HandlerPanicked
	// Busy: there was no room for the call now. A later attempt may succeed.
	Busy
	// DeadlineExceeded: the request's deadline passed at the receiver.
	// It also matches [context.DeadlineExceeded].
	DeadlineExceeded
	// BadResult: the handler ran, but its result cannot be sent, or does not fit the type the caller asked for.
	BadResult
)

// FirstApplicationCode is the lowest code that belongs to applications.
const FirstApplicationCode Code = 256

var codeText = [...]string{
	NetworkIDManagerUnavailable: "no network ID manager",
	ObjectDoesNotExist:          "object does not exist",
	FunctionIndexOutOfRange:     "function index out of range",
	FunctionNotRegistered:       "function not registered",
	FunctionNoLongerRegistered:  "function no longer registered",
	MethodCalledAsFunction:      "method called as a function",
	FunctionCalledAsMethod:      "function called as a method",
	BadArguments:                "bad arguments",
	Forbidden:                   "forbidden",
	HandlerFailed:               "handler failed",
	HandlerPanicked:             "handler panicked",
	Busy:                        "busy",
	DeadlineExceeded:            "deadline exceeded",
	BadResult:                   "bad result",
}

// Error describes the code in a few words.
func (c Code) Error() string {
	switch {
	case int(c) < len(codeText):
		return codeText[c]
	case c >= FirstApplicationCode:
		return "application error " + strconv.Itoa(int(c))
	default:
		return "error " + strconv.Itoa(int(c))
	}
}

// Is makes [DeadlineExceeded] match [context.DeadlineExceeded], so that a
// caller need not care which end noticed first.
func (c Code) Is(target error) bool {
	return c == DeadlineExceeded && target == context.DeadlineExceeded
}

// Remote is the receiver's answer to a call that it refused, or that failed there.
//
// Its details, and whether it matches rpc3.ErrNotRun, belong to the pointer that
// the library made. A copy of the struct has neither.
type Remote struct {
	Code     Code
	Function string // the name that was called; empty while a refusal is still at the receiver
	Message  string // the receiver's explanation, as it sent it; may be empty
}

// Error gives the function, the code and the message. Text that a terminal or
// a log would interpret is quoted.
func (e *Remote) Error() string {
	text := e.Code.Error()
	if e.Function != "" {
		text = "call " + printable(e.Function) + ": " + text
	}
	if e.Message != "" {
		text += ": " + printable(e.Message)
	}
	return text
}

// Is makes the error match rpc3.ErrNotRun if the request's handler never started.
func (e *Remote) Is(target error) bool { return target == details.ErrNotRun && e.annex().NotRun }

// Unwrap returns the code.
func (e *Remote) Unwrap() error { return e.Code }

func printable(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return s
	}
	return strconv.Quote(s)
}
