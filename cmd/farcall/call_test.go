package main

import (
	"context"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3"
)

type door struct {
	netid.Object
	name string
}

func (d *door) Knock(times int) string { return fmt.Sprint(d.name, " ", times) }

func TestArgumentsAndResultsAreJSON(t *testing.T) {
	s := newServer(t)
	type order struct {
		Data []byte
		When time.Time
		Tags map[int]string
	}
	s.MustRegister("Order", func(o order) string { return fmt.Sprintf("%d %d %v", o.Data, o.When.Unix(), o.Tags) })
	s.MustRegister("Echo", func(v any) any { return v })
	s.MustRegister("Double", func(n *big.Int) *big.Int { return n.Lsh(n, 1) })
	s.MustRegister("Nothing", func() {})
	long := strings.Repeat("x", 80)

	for want, args := range map[string][]string{
		`9007199254740993`:                 {"Add", "9007199254740995", "-2"},
		`"[0 255] 1 map[7:x]"`:             {"Order", `{"Data":{"$bytes":"AP8="},"When":{"$time":"1970-01-01T00:00:01Z"},"Tags":{"$map":[[7,"x"]]}}`},
		`"two words"`:                      {"Echo", "two words"},
		`""`:                               {"Echo", ""},
		`"--json"`:                         {"Echo", "--", `"--json"`},
		`true`:                             {"Echo", "true"},
		`{"$float":"NaN"}`:                 {"Echo", `{"$float":"NaN"}`},
		`"200000000000000000000"`:          {"Double", `"100000000000000000000"`},
		`null`:                             {"Nothing"},
		`"a\u001b[2J\nforged\u009b\u202e"`: {"Echo", hostile},
		"[\n  1,\n  \"" + long + "\"\n]":   {"Echo", `[1,"` + long + `"]`},
	} {
		assert.Equal(t, want+"\n", succeeds(t, append([]string{"call", s.addr}, args...)...))
	}
	assert.Regexp(t, `^{"result":{"\$bytes":"aGk="},"time_ms":[\d.]+}\n$`, succeeds(t, "call", "--json", s.addr, "Echo", `{"$text":"hi"}`))
}

func TestArgumentsComeFromFilesAndStandardInput(t *testing.T) {
	s := newServer(t)
	path := filepath.Join(t.TempDir(), "n.json")
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF40\r\n"), 0o600))
	assert.Equal(t, outcome{out: "42\n"}, farcallWithInput(t, "2\n", "call", s.addr, "Add", "@"+path, "@-"))
	fails(t, exitFailed, "argument 1: open ", "call", s.addr, "Add", "@"+path+".missing")
}

func TestObjectsAreNamedByTheirIDs(t *testing.T) {
	s := newServer(t)
	id, err := s.Objects().Add(&door{name: "gate"})
	require.NoError(t, err)
	require.NoError(t, s.RegisterMethod("Door.Knock", (*door).Knock))
	s.MustRegister("Both", func(d *door) []*door { return []*door{d, nil} })

	ref := fmt.Sprintf(`{"$object":%d}`, id)
	assert.Equal(t, "["+ref+",null]\n", succeeds(t, "call", s.addr, "Both", ref))
	assert.Equal(t, `"gate 3"`+"\n", succeeds(t, "call", s.addr, "Door.Knock", "3", "--on", fmt.Sprint(id)))
	fails(t, exitRemote, "object does not exist", "call", s.addr, "Door.Knock", "3", "--on", "9")
	fails(t, exitRemote, "Name the object with --on", "call", s.addr, "Door.Knock", "3")
}

func TestRemoteErrorsAreSpelledOut(t *testing.T) {
	s := newServer(t)
	s.MustRegister("Buy", func() error { return fmt.Errorf("%s: %w", hostile, errors.Code(300)) })
	fails(t, exitRemote, "function not registered (code 3)", "call", s.addr, "Missing")
	fails(t, exitRemote, "bad arguments: argument 2: expected int64", "call", s.addr, "Add", "1", "two")
	fails(t, exitRemote, "application error 300", "call", s.addr, "Buy")

	o := farcall(t, "call", s.addr, "Buy", "--json")
	assert.Equal(t, exitRemote, o.code)
	got := decode[map[string]failure](t, o.out)["error"]
	assert.Equal(t, "remote", got.Kind)
	assert.Equal(t, &remoteFailure{300, "application error 300", "Buy", hostile}, got.Remote)
}

func TestACallWithNoResultSaysWhy(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	started := make(chan struct{}, 2)
	s.MustRegister("Wait", func(ctx context.Context) error {
		started <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	})
	s.MustRegister("Kick", func(c *rpc3.Caller) { c.Conn().Abort(errors.New(hostile)) })

	waiting := start(t, "call", s.addr, "Wait")
	<-started
	waiting.interrupt()
	assert.Equal(t, exitInterrupted, waiting.wait().code)
	fails(t, exitTimeout, "deadline exceeded", "call", s.addr, "Wait", "--timeout", "2s")
	fails(t, exitUnreachable, "closed by the other end", "call", s.addr, "Kick")
}

func TestListShowsSignaturesOnceTheServerOptsIn(t *testing.T) {
	s := newServer(t)
	fails(t, exitRemote, listHint, "list", s.addr)

	s.MustRegister(rpc3.ListFunctions, s.Functions)
	require.NoError(t, s.RegisterMethod("Door.Knock", (*door).Knock))
	assert.Equal(t, `Add(int64, int64) int64
Door.Knock(int) string  on *main.door
farcall.Functions() []rpc3.Signature
`, succeeds(t, "list", s.addr))
	assert.Equal(t, []string{
		`{"name":"Add","params":["int64","int64"],"result":"int64"}`,
		`{"name":"Door.Knock","receiver":"*main.door","params":["int"],"result":"string"}`,
		`{"name":"farcall.Functions","params":[],"result":"[]rpc3.Signature"}`,
	}, strings.Fields(succeeds(t, "list", s.addr, "--json")))

	s.Unregister(rpc3.ListFunctions)
	s.MustRegister(rpc3.ListFunctions, func() []rpc3.Signature { return []rpc3.Signature{{Name: hostile}} })
	assert.Equal(t, `a\u001b[2J\u000aforged\u009b\u202e()`+"\n", succeeds(t, "list", s.addr))
}
