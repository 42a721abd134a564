package main

import (
	"fmt"
	"math/big"
	"net/netip"
	"time"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/rpc3"
)

// A Vec travels as an array, without its fields' names.
type Vec struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // the tag is its use
	X, Y     float32
}

// A Match shows what a struct may hold.
type Match struct {
	Title  string `msgpack:"title"`
	Scores map[string]int
	Spawns []Vec
	Start  time.Time
	Length time.Duration
	Host   netip.AddrPort
	Prize  *big.Int // has its own marshaler
	Secret string   `msgpack:"-"`
}

func arguments() {
	p := newPair()
	defer p.close()

	// The handler takes a pointer and the caller sends a value: either will do.
	p.server.MustRegister("Host", func(m *Match) {
		fmt.Printf("struct: %q %v, spawn at %v,%v, secret %q\n", m.Title, m.Scores, m.Spawns[0].X, m.Spawns[0].Y, m.Secret)
		fmt.Println("standard types:", m.Start.UTC(), m.Length, m.Host, m.Prize)
	})
	check(run(p.toServer, "Host", Match{
		Title: "final", Scores: map[string]int{"ada": 3}, Spawns: []Vec{{X: 1, Y: 2.5}},
		Start: time.Date(2030, 1, 2, 15, 0, 0, 0, time.UTC), Length: 90 * time.Second,
		Host: netip.MustParseAddrPort("127.0.0.1:7777"), Prize: new(big.Int).Lsh(big.NewInt(1), 70), Secret: "stays here",
	}))

	// The two ends' structs may differ in their fields.
	type oldProfile struct{ Name, Motto string }
	type newProfile struct {
		Name  string
		Level int
	}
	p.server.MustRegister("Save", func(profile newProfile) { fmt.Printf("versions: %+v\n", profile) })
	check(run(p.toServer, "Save", oldProfile{Name: "ada", Motto: "onward"}))

	// Numbers convert when the value fits, and never wrap.
	p.server.MustRegister("Paint", func(red uint8, alpha float32) { fmt.Println("numbers:", red, alpha) })
	check(run(p.toServer, "Paint", 200, 1))
	fmt.Println("overflow:", run(p.toServer, "Paint", 300, 1))
	fmt.Println("fraction:", run(p.toServer, "Paint", 1.5, 1))
	fmt.Println("count:", run(p.toServer, "Paint", 1))

	// any takes whatever comes, and codec.Raw leaves it encoded.
	p.server.MustRegister("Types", func(a, b any) string { return fmt.Sprintf("%T and %T", a, b) })
	fmt.Println("any:", must(rpc3.Invoke[string](ctx, p.toServer, "Types", 7, []byte("hi"))))
	p.server.MustRegister("Peek", func(raw codec.Raw) { fmt.Printf("raw: % x\n", []byte(raw)) })
	check(run(p.toServer, "Peek", []int{1, 2, 3}))

	// What cannot travel fails at the caller.
	fmt.Println("unsendable:", p.toServer.Call("Peek", map[string]any{"done": func() {}}))
}
