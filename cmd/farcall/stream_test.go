package main

import (
	"context"
	"iter"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

func TestAResultThatIsAStreamIsPrintedItemByItem(t *testing.T) {
	s := newServer(t)
	s.MustRegister("Some", func() iter.Seq[any] { return slices.Values([]any{nil, hostile, netip.MustParseAddr("10.0.0.1")}) })
	s.MustRegister("None", func() iter.Seq[int] { return nil })
	s.MustRegister("Fail", func() iter.Seq2[int, error] {
		return func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, errors.Code(300)) }
	})
	assert.Equal(t, "null\n"+`"a\u001b[2J\nforged\u009b\u202e"`+"\n\"10.0.0.1\"\n", succeeds(t, "call", s.addr, "Some"))
	assert.Regexp(t, `^{"items":0,"time_ms":[\d.]+}\n$`, succeeds(t, "call", s.addr, "None", "--json"))
	o := farcall(t, "call", s.addr, "Fail", "--json")
	assert.Equal(t, exitRemote, o.code)
	assert.Regexp(t, `^{"item":1}\n{"error":.*"code":300.*}\n$`, o.out)
}

func TestWithTheStreamFlagGuardsSeeOneRequest(t *testing.T) {
	s := newServer(t)
	var seen atomic.Int32
	s.MustRegister("One", func() iter.Seq[int] { return slices.Values([]int{1}) }, rpc3.Guard(func(*rpc3.Caller) error {
		seen.Add(1)
		return nil
	}))
	assert.Equal(t, "1\n", succeeds(t, "call", s.addr, "One", "--stream"))
	assert.EqualValues(t, 1, seen.Load())
	fails(t, exitRemote, "returns no stream", "call", s.addr, "Add", "1", "2", "--stream")
}

func TestAStreamHasNoDeadlineAndEndsWithAnInterrupt(t *testing.T) {
	s := newServer(t)
	s.MustRegister("Limited", func(ctx context.Context) iter.Seq[bool] {
		_, limited := ctx.Deadline()
		return slices.Values([]bool{limited})
	})
	s.MustRegister("Ticks", func(ctx context.Context) iter.Seq2[int, error] {
		ticks := make(chan int, 1)
		ticks <- 1
		return rpc3.FromChan(ctx, ticks)
	})
	assert.Equal(t, "false\n", succeeds(t, "call", s.addr, "Limited"))
	j := start(t, "call", s.addr, "Ticks")
	assert.Equal(t, "1", j.line())
	j.interrupt()
	assert.Equal(t, exitInterrupted, j.wait().code)
}

func TestSendStreamsTheLinesOfAFileOrOfStandardInput(t *testing.T) {
	s := newServer(t)
	s.MustRegister("Scale", func(in iter.Seq2[int, error], by int) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) { in(func(n int, err error) bool { return yield(n*by, err) }) }
	})
	s.MustRegister("Count", func(in iter.Seq2[any, error]) (n int) {
		for _, err := range in {
			assert.NoError(t, err)
			n++
		}
		return n
	})
	path := filepath.Join(t.TempDir(), "items.json")
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF1\r\n\r\n{\"a\": null}\n\"last\""), 0o600))
	assert.Equal(t, "3\n", succeeds(t, "call", s.addr, "Count", "--send", path))
	assert.Equal(t, outcome{out: "10\n20\n"}, farcallWithInput(t, "1\n2\n", "call", s.addr, "Scale", "10", "--send", "-"))

	o := farcallWithInput(t, "1\n\n{\n3\n", "call", s.addr, "Scale", "10", "--send", "-")
	assert.Equal(t, exitUsage, o.code)
	assert.Equal(t, "10\n", o.out)
	assert.Contains(t, o.log, "--send: line 3: ")
	fails(t, exitRemote, "Give its items with --send", "call", s.addr, "Scale", "10")
	fails(t, exitRemote, "takes no stream", "call", s.addr, "Add", "1", "2", "--send", path)
	fails(t, exitFailed, "--send: open ", "call", s.addr, "Count", "--send", path+".missing")
	fails(t, exitUsage, "cannot both", "call", s.addr, "Scale", "@-", "--send", "-")
}

func TestHeadersAndDetailsAreShown(t *testing.T) {
	s := newServer(t)
	type Stock struct{ Left int }
	s.MustRegister("Buy", func(c *rpc3.Caller, count int) error {
		assert.NoError(t, c.SetReplyHeader("seen", c.Header("a")+c.Header("b")))
		if count > 1 {
			return errors.WithDetail(errors.Code(300), Stock{Left: 1})
		}
		return nil
	})
	buy := []string{"call", s.addr, "--header", "a=1=", "--header", "b=" + hostile, "Buy"}
	seen := `header seen: 1=a\u001b[2J\u000aforged\u009b\u202e` + "\n"
	assert.Equal(t, outcome{out: "null\n", log: seen}, farcall(t, append(buy, "1")...))
	assert.Equal(t, map[string]string{"seen": "1=" + hostile}, decode[summary](t, succeeds(t, append(buy, "1", "--json")...)).Headers)
	assert.Equal(t, seen+"farcall: call Buy: application error 300 (code 300)\n"+`detail Stock: {"Left":1}`+"\n", farcall(t, append(buy, "2")...).log)

	got := decode[map[string]failure](t, farcall(t, append(buy, "2", "--json")...).out)["error"]
	assert.Equal(t, []detail{{"Stock", []byte(`{"Left":1}`)}}, got.Details)
	assert.Contains(t, got.Headers, "seen")
	assert.False(t, got.NotRun)
	assert.True(t, decode[map[string]failure](t, farcall(t, append(buy, "--json")...).out)["error"].NotRun)
	fails(t, exitUsage, "want KEY=VALUE", "call", s.addr, "Buy", "--header", "a")
}
