package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"

	"github.com/farcall/farcall/cmd/farcall/internal/cmdline"
	"github.com/farcall/farcall/cmd/farcall/internal/jsonvalue"
	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// maxFile leaves room for the JSON of the largest message.
const maxFile = 32 << 20

const argumentHelp = `Each ARG is a JSON value, or @FILE to read one from a file, or @- from standard
input. Other text is a string, which also fits a type that has a text form, such
as 10.0.0.1/8, a UUID or a time. Integers stay exact.
What JSON lacks has a form of its own, at any depth:

  {"$bytes": "aGk="}                  bytes, in base64
  {"$text": "hi"}                     bytes that are text
  {"$object": 7}                      a pointer to the networked object with an ID
  {"$time": "2030-01-02T15:04:05Z"}   a time.Time
  {"$float": "NaN"}                   NaN, +Inf or -Inf
  {"$map": [[1, "a"], [2, "b"]]}      a map whose keys are not all strings
  {"$ext": [5, "aGk="]}               another MessagePack extension`

// A request is a call as the command line describes it, for call and load.
type request struct {
	object  netid.ID
	channel int
	headers [][2]string // keys and values
	name    string
	args    []any
	streams bool // its result is known to be a stream
}

func newRequest(flags *flag.FlagSet) *request {
	r := new(request)
	flags.Func("on", "call a method of the object with this `ID`", func(text string) error {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil || id == 0 {
			return errors.New("want an object's ID, which is a whole number above 0")
		}
		r.object = netid.ID(id)
		return nil
	})
	flags.Var(cmdline.Int(&r.channel, 0, peer.Channels-1), "channel", "call on channel `N`")
	flags.Func("header", "attach a header, as `KEY=VALUE`; may be repeated", func(text string) error {
		key, value, found := strings.Cut(text, "=")
		if !found || key == "" {
			return errors.New("want KEY=VALUE")
		}
		r.headers = append(r.headers, [2]string{key, value})
		return nil
	})
	return r
}

// parse takes NAME and the ARGs.
func (r *request) parse(stdin io.Reader, words []string) error {
	if r.name = words[0]; r.name == "" {
		return usagef("NAME is empty")
	}
	for i, word := range words[1:] {
		raw, err := parseArgument(stdin, word)
		if err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
		r.args = append(r.args, raw)
	}
	return nil
}

func parseArgument(stdin io.Reader, word string) (codec.Raw, error) {
	if path, ok := strings.CutPrefix(word, "@"); ok {
		text, err := readArgument(stdin, path)
		if err != nil {
			return nil, err
		}
		return parseJSON(text)
	}
	if jsonvalue.IsText(word) {
		return codec.Marshal(word)
	}
	raw, err := parseJSON([]byte(word))
	if err != nil {
		return nil, withHint(err, `To send it as a string, put it in double quotes that the shell keeps: '"text"'.`)
	}
	return raw, nil
}

func parseJSON(text []byte) (codec.Raw, error) {
	raw, err := jsonvalue.Parse(text)
	if err != nil {
		return nil, usageError{err}
	}
	return raw, nil
}

// openInput opens a file, or standard input if path is "-".
func openInput(stdin io.Reader, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}

const byteOrderMark = "\uFEFF"

func readArgument(stdin io.Reader, path string) ([]byte, error) {
	in, err := openInput(stdin, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	text, err := io.ReadAll(io.LimitReader(in, maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("@%s has more than %d MiB", path, maxFile>>20)
	}
	return bytes.TrimPrefix(text, []byte(byteOrderMark)), err
}

// readItems yields the JSON value on each line that is not blank, as soon as the line is whole.
func readItems(in io.Reader) iter.Seq2[codec.Raw, error] {
	return func(yield func(codec.Raw, error) bool) {
		lines := bufio.NewScanner(in)
		lines.Buffer(nil, maxFile)
		number := 1
		for ; lines.Scan(); number++ {
			text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte(byteOrderMark)))
			if len(text) == 0 {
				continue
			}
			item, err := parseJSON(text)
			if err != nil {
				yield(nil, fmt.Errorf("--send: line %d: %w", number, err))
				return
			}
			if !yield(item, nil) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, fmt.Errorf("--send: line %d: %w", number, err))
		}
	}
}

// target returns the way to make the request over conn.
func (r *request) target(rpc *rpc3.RPC, conn *peer.Conn) rpc3.Target {
	t := rpc.To(conn).Channel(r.channel)
	for _, header := range r.headers {
		t = t.Header(header[0], header[1])
	}
	if r.object != 0 {
		return t.OnID(r.object)
	}
	return t
}

func (r *request) invoke(ctx context.Context, t rpc3.Target) (codec.Raw, error) {
	result, err := rpc3.Invoke[codec.Raw](ctx, t, r.name, r.args...)
	return result, explainRefusal(err)
}

// explainRefusal adds a hint to an error that a slip on the command line may have caused.
func explainRefusal(err error) error {
	switch {
	case errors.Is(err, errors.FunctionNotRegistered):
		err = withHint(err, `"farcall list ADDR" shows the server's functions, if it allows that.`)
	case errors.Is(err, errors.MethodCalledAsFunction):
		err = withHint(err, "Name the object with --on ID.")
	case errors.Is(err, errors.FunctionCalledAsMethod):
		err = withHint(err, "Leave out --on.")
	}
	return err
}
