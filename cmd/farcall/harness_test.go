package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// hostile would clear a terminal, start a line of its own, and reverse what follows.
const hostile = "a\x1b[2J\nforged\u009b\u202e"

// A server listens on loopback until its test ends.
type server struct {
	*rpc3.RPC
	peer *peer.Peer
	bare string // host:port
	addr string // host:port#fingerprint
}

func serve(t *testing.T, calls rpc3.Config, cfg peer.Config) *server {
	calls.Logger = silent
	rpc := rpc3.New(calls)
	rpc.MustRegister("Add", func(a, b int64) int64 { return a + b })
	p, err := peer.Listen("127.0.0.1:0", rpc, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return &server{rpc, p, p.Addr().String(), p.DialAddr()}
}

func newServer(t *testing.T) *server { return serve(t, rpc3.Config{}, peer.Config{}) }

type outcome struct {
	code     int
	out, log string
}

func farcall(t *testing.T, args ...string) outcome { return farcallWithInput(t, "", args...) }

func farcallWithInput(t *testing.T, input string, args ...string) outcome {
	var out, log strings.Builder
	code := run(t.Context(), args, strings.NewReader(input), &out, &log)
	assertHarmless(t, out.String()+log.String())
	return outcome{code, out.String(), log.String()}
}

func assertHarmless(t *testing.T, text string) {
	t.Helper()
	assert.NotRegexp(t, `[\x00-\x09\x0b-\x1f\x7f-\x9f\x{202e}]|(?m)^forged`, text, "remote text reached the terminal")
}

// succeeds returns what a command prints.
func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	o := farcall(t, args...)
	require.Equal(t, exitOK, o.code, o.log)
	return o.out
}

func fails(t *testing.T, code int, message string, args ...string) {
	t.Helper()
	o := farcall(t, args...)
	assert.Equal(t, code, o.code, "%v: %s", args, o.log)
	assert.Contains(t, o.log, message)
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

// A job is a command that runs beside its test.
type job struct {
	t         *testing.T
	out       *bufio.Reader
	interrupt func()
	ended     chan outcome
}

func start(t *testing.T, args ...string) *job {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	reader, writer := io.Pipe()
	j := &job{t, bufio.NewReader(reader), cancel, make(chan outcome, 1)}
	t.Cleanup(func() { assert.NoError(t, reader.Close()) })
	go func() {
		var log strings.Builder
		code := run(ctx, args, nil, writer, &log)
		j.ended <- outcome{code: code, log: log.String()}
		_ = writer.Close()
	}()
	return j
}

func (j *job) line() string {
	j.t.Helper()
	line, err := j.out.ReadString('\n')
	if err != nil {
		require.Fail(j.t, "the command ended", (<-j.ended).log)
	}
	assertHarmless(j.t, line)
	return strings.TrimSuffix(line, "\n")
}

// wait returns the outcome, with the output that line has not taken.
func (j *job) wait() outcome {
	rest, err := io.ReadAll(j.out)
	require.NoError(j.t, err)
	o := <-j.ended
	o.out = string(rest)
	return o
}
