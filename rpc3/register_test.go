package rpc3_test

import (
	"context"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3"
)

type Player struct {
	netid.Object
	HP int
}

func (p *Player) Heal(by int) int {
	p.HP += by
	return p.HP
}

type counter struct {
	sync.RWMutex
	Player
	n int
}

func (c *counter) Next() int { c.n++; return c.n }

// Lock hides the mutex's method, and is the service's own.
func (*counter) Lock(door string) {}

type halfBroken struct{}

func (halfBroken) Fine()          {}
func (halfBroken) Leaky(chan int) {}

func TestABadRegistrationSaysWhatIsWrong(t *testing.T) {
	type inner struct{ Callback func() }
	r := rpc3.New(rpc3.Config{})
	r.MustRegister("Taken", func() {})
	slot := func(fn any, opts ...rpc3.Option) error {
		_, err := r.Slot("S", fn, opts...)
		return err
	}
	for want, err := range map[string]error{
		`"Taken": the name is taken`:     r.Register("Taken", func() {}),
		"this one has 0":                 r.Register("", func() {}),
		"this one has 256":               r.Register(strings.Repeat("n", 256), func() {}),
		"got int":                        r.Register("F", 1),
		"got <nil>":                      r.Register("F", nil),
		"not nil, got func()":            r.Register("F", (func())(nil)),
		"parameter 2 is a context":       r.Register("F", func(int, context.Context) {}),
		"make it a *rpc3.Caller":         r.Register("F", func(rpc3.Caller) {}),
		"chan int":                       r.Register("F", func(chan int) {}),
		".Callback":                      r.Register("F", func([]inner) {}),
		"result: ":                       r.Register("F", func() struct{ n int } { return struct{ n int }{1} }),
		"too many results":               r.Register("F", func() (int, int) { return 0, 0 }),
		"declare it as error":            r.Register("F", func() *errors.Remote { return nil }),
		"an option is nil":               r.Register("F", func() {}, nil),
		"a guard is nil":                 r.Register("F", func() {}, rpc3.Guard(nil)),
		`"F": SlotPriority and`:          r.Register("F", func() {}, rpc3.SlotPriority(1)),
		"a method expression":            r.RegisterMethod("F", new(Player).Heal),
		"it is nil":                      r.RegisterService("S", (*counter)(nil)),
		"pass a pointer":                 r.RegisterService("S", Player{}),
		"no exported methods":            r.RegisterService("S", 1),
		`"S.Leaky"`:                      r.RegisterService("S", halfBroken{}),
		`"S.Heal": SlotPriority and`:     r.RegisterService("S", new(Player), rpc3.SlotPriority(1)),
		"a signal has nobody to give to": slot(func() int { return 0 }),
		"in no netid.Manager":            slot(func() {}, rpc3.BoundTo(new(Player))),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, []rpc3.Signature{{Name: "Taken"}}, r.Functions(), "what fails leaves nothing behind")
	assert.Panics(t, func() { r.MustRegister("Taken", func() {}) })
}

func TestAServiceDoesNotExposeWhatItEmbedsAsPlumbing(t *testing.T) {
	r := rpc3.New(rpc3.Config{})
	require.NoError(t, r.RegisterService("", new(counter)))
	assert.Equal(t, []rpc3.Signature{
		{Name: "Heal", Params: []string{"int"}, Result: "int"},
		{Name: "Lock", Params: []string{"string"}},
		{Name: "Next", Result: "int"},
	}, r.Functions())
}

func TestUnregisterFreesTheName(t *testing.T) {
	r := rpc3.New(rpc3.Config{})
	assert.False(t, r.Unregister("F"))
	r.MustRegister("F", func() {})
	assert.True(t, r.Registered("F"))
	assert.True(t, r.Unregister("F"))
	assert.False(t, r.Registered("F"))
	require.NoError(t, r.RegisterMethod("F", func(*Player, context.Context, *rpc3.Caller, ...string) error { return nil }))
	assert.Equal(t, []rpc3.Signature{{Name: "F", Receiver: "*rpc3_test.Player", Params: []string{"...string"}}}, r.Functions())
}

func TestABadStubSaysWhatIsWrong(t *testing.T) {
	all := rpc3.New(rpc3.Config{}).All()
	for want, stubs := range map[string]any{
		"want a pointer":          struct{}{},
		"no exported func fields": &struct{}{},
		"F: int is not a func":    &struct{ F int }{},
		"make error its last":     &struct{ F func() }{},
		"needs a context":         &struct{ F func() (int, error) }{},
		"chan int":                &struct{ F func(chan int) error }{},
	} {
		assert.ErrorContains(t, rpc3.Bind(all, "", stubs), want)
	}
}

func TestABadCallSaysWhatIsWrong(t *testing.T) {
	type node struct{ Next *node }
	cycle := new(node)
	cycle.Next = cycle
	r := rpc3.New(rpc3.Config{})
	for want, err := range map[string]error{
		"the Target is a zero one": rpc3.Target{}.Call("F"),
		"this one has 0":           r.Call(""),
		"channel 32":               r.All().Channel(32).Call("F"),
		"channel -1":               r.All().Channel(-1).Call("F"),
		"Reliability(5)":           r.All().Reliability(5).Call("F"),
		"Priority(4)":              r.All().Priority(4).Call("F"),
		`"F": argument 2: `:        r.Call("F", (*rpc3.Caller)(nil), 1, func() {}),
		".Next":                    r.Call("F", cycle),
		"done is nil":              rpc3.InvokeAsync[int](t.Context(), r.Local(), "F", nil),
		"and there is none":        rpc3.InvokeAsync(t.Context(), r.All(), "F", func(int, error) {}),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestTheLargestLimitsAreNoLimits(t *testing.T) {
	r := rpc3.New(rpc3.Config{Limits: codec.Limits{MaxSize: math.MaxInt, MaxDecoded: math.MaxInt}})
	r.MustRegister("Len", func(data []byte) int { return len(data) })
	n, err := rpc3.Invoke[int](t.Context(), r.Local(), "Len", make([]byte, 5<<20))
	require.NoError(t, err)
	assert.Equal(t, 5<<20, n)
}

func TestANilCallerAnswersEveryQuestion(t *testing.T) {
	var c *rpc3.Caller
	for _, answer := range []any{c.Conn(), c.Addr(), c.Peer(), c.RPC(), c.Function(), c.Object(), c.Time()} {
		assert.Zero(t, answer)
	}
}
