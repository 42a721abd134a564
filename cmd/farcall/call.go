package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/farcall/farcall/cmd/farcall/internal/jsonvalue"
	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/rpc3"
)

var callCommand = command{
	name: "call", params: "ADDR NAME [ARG...]",
	summary: "call a function, and print its result",
	details: `Call calls a function, and prints its result as JSON: null if it has none. If the
result is a stream, it prints a line for each item. The headers of the reply go
to standard error. Leave a parameter that is a stream out of the ARGs, and give
its items with --send.

` + argumentHelp,
	setup: func(flags *flag.FlagSet) action {
		d, r := newDialler(flags), newRequest(flags)
		send := flags.String("send", "", "send a stream: a JSON value on each line of `FILE`, or - for standard input")
		flags.BoolVar(&r.streams, "stream", false, "the result is a stream; spares the refused request that finds that out")
		return func(ctx context.Context, e *env, args []string) error {
			if *send == "-" && slices.Contains(args[2:], "@-") {
				return usagef("--send - and @- cannot both read standard input")
			}
			if err := r.parse(e.in, args[1:]); err != nil {
				return err
			}
			if *send != "" {
				items, err := openInput(e.in, *send)
				if err != nil {
					return fmt.Errorf("--send: %w", err)
				}
				defer items.Close()
				r.args = append(r.args, readItems(items))
			}
			return call(ctx, e, d, args[0], r)
		}
	},
}

// A result is indented if its length is between these. A short one reads well as
// it is, and a long one could grow a hundredfold.
const minIndented, maxIndented = 80, 256 << 10

// askForText has the server write types that have a text form, such as an
// address or a UUID, as strings. Only the server knows the result's type.
func askForText(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
	call.SetHeader(values.TextHeader, "1")
	return next(ctx)
}

func call(ctx context.Context, e *env, d *dialler, addr string, r *request) error {
	rpc := d.newRPC(false)
	rpc.InterceptOutgoing(askForText)
	conn, err := d.connect(ctx, rpc, addr)
	if err != nil {
		return err
	}
	defer conn.Peer().Close()

	out := &callOutput{env: e, start: time.Now()}
	ctx = out.reply.Capture(ctx)
	target := r.target(rpc, conn)
	var result codec.Raw
	if !r.streams {
		result, err = r.invoke(ctx, target)
	}
	switch {
	case r.streams || lacksStream(err, rpchook.ReturnsStream): // nothing has run, and no item has been read
		err = explainRefusal(out.printItems(rpc3.Stream[codec.Raw](ctx, target, r.name, r.args...)))
	case err == nil:
		err = out.printResult(result)
	}
	if lacksStream(err, rpchook.TakesStream) {
		err = withHint(err, "Give its items with --send FILE, or --send - for standard input.")
	}
	return out.finish(err)
}

// lacksStream reports whether a function has refused a call with a text that begins so.
func lacksStream(err error, text string) bool {
	remote, ok := errors.AsType[*errors.Remote](err)
	return ok && errors.Is(err, rpc3.ErrNotRun) && remote.Code == errors.BadArguments && strings.HasPrefix(remote.Message, text)
}

// A callOutput prints what one call gives.
type callOutput struct {
	*env
	start time.Time
	reply rpc3.ReplyHeaders
}

// A summary ends a call's JSON. It has either a result or a count.
type summary struct {
	Result  json.RawMessage   `json:"result,omitempty"`
	Items   *int              `json:"items,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Time    float64           `json:"time_ms"`
}

func (o *callOutput) summary() summary {
	return summary{Headers: maps.Collect(o.reply.All()), Time: millis(time.Since(o.start))}
}

func (o *callOutput) printResult(raw codec.Raw) error {
	s := o.summary()
	var err error
	s.Result, err = jsonvalue.Format(raw, o.style())
	if err != nil {
		return fmt.Errorf("the call succeeded, but its result cannot be shown: %w", err)
	}
	var indented bytes.Buffer
	switch {
	case o.json:
		o.out.JSON(s)
	case len(s.Result) > minIndented && len(s.Result) <= maxIndented && json.Indent(&indented, s.Result, "", "  ") == nil:
		o.out.Lines(indented.String())
	default:
		o.out.Linef("%s", s.Result)
	}
	return nil
}

// printItems prints each item on a line, as it comes. It leaves the stream if nobody reads them.
func (o *callOutput) printItems(items iter.Seq2[codec.Raw, error]) error {
	count := 0
	for raw, err := range items {
		if err != nil {
			return err
		}
		count++
		item, err := jsonvalue.Format(raw, o.style())
		if err != nil {
			return fmt.Errorf("item %d cannot be shown: %w", count, err)
		}
		if o.json {
			o.out.JSON(map[string]json.RawMessage{"item": item})
		} else {
			o.out.Linef("%s", item)
		}
		if err := o.out.Err(); err != nil {
			return err
		}
	}
	if o.json {
		s := o.summary()
		s.Items = &count
		o.out.JSON(s)
	}
	return nil
}

// finish shows the reply's headers, unless the JSON has had them, and returns the command's error.
func (o *callOutput) finish(err error) error {
	if !o.json {
		for key, value := range o.reply.All() {
			o.log.Linef("header %s: %s", key, value)
		}
	}
	if err == nil {
		return nil
	}
	return callFailure{err, maps.Collect(o.reply.All())}
}
