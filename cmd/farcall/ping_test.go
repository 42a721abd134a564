package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPingShowsEachAnswer(t *testing.T) {
	s := newServer(t)
	fails(t, exitUnreachable, statusHint, "ping", s.bare, "--count", "1", "--timeout", "50ms")

	require.NoError(t, s.peer.SetStatus([]byte("3 of 8")))
	o := farcall(t, "ping", s.addr, "--count", "2", "--interval", "1ms")
	assert.Equal(t, exitOK, o.code)
	assert.Regexp(t, `^(`+s.addr+`  [\d.]+.?s  "3 of 8"\n){2}$`, o.out)
	assert.Contains(t, o.log, "2 of 2 answered")
	fails(t, exitRefused, "wrong fingerprint", "ping", s.bare+"#"+strings.Repeat("0", 64))

	require.NoError(t, s.peer.SetStatus([]byte(hostile)))
	answer := decode[map[string]any](t, succeeds(t, "ping", s.bare, "--count", "1", "--json"))
	assert.Equal(t, map[string]any{"addr": s.bare, "fingerprint": s.peer.Fingerprint(), "status": hostile, "rtt_ms": answer["rtt_ms"]}, answer)
}

func TestAnInterruptedPingSumsUp(t *testing.T) {
	s := newServer(t)
	require.NoError(t, s.peer.SetStatus([]byte{}))
	ping := start(t, "ping", s.bare, "--interval", "1h")
	ping.line()
	ping.interrupt()
	o := ping.wait()
	assert.Equal(t, exitOK, o.code)
	assert.Contains(t, o.log, "1 of 1 answered")
}

func TestDiscoverGivesAddressesThatOtherCommandsTake(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	fails(t, exitUnreachable, statusHint, "discover", s.bare, "--timeout", "50ms")

	require.NoError(t, s.peer.SetStatus([]byte(hostile+"\xff")))
	found := strings.Fields(succeeds(t, "discover", s.bare, "--timeout", "2s"))
	require.Len(t, found, 3)
	assert.Contains(t, found[2], "$bytes")
	assert.Equal(t, "3\n", succeeds(t, add(found[0])...))
}
