package main

import (
	"fmt"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3"
)

// A Player is a networked object.
type Player struct {
	netid.Object
	Name string
	HP   int
}

// Heal adds to the player's health, and returns the total.
func (p *Player) Heal(amount int) int {
	p.HP += amount
	return p.HP
}

func objects() {
	p := newPair()
	defer p.close()

	// The server issues an ID, and the client files its own copy under it.
	id := must(p.server.Objects().Add(&Player{Name: "the server's ada", HP: 50}))
	ada := &Player{Name: "the client's ada", HP: 1}
	check(p.client.Objects().AddWithID(ada, id))

	check(p.server.RegisterMethod("Player.Heal", (*Player).Heal))
	fmt.Println("On:", must(rpc3.Invoke[int](ctx, p.toServer.On(ada), "Player.Heal", 10)))
	fmt.Println("OnID:", must(rpc3.Invoke[int](ctx, p.toServer.OnID(id), "Player.Heal", 10)))
	fmt.Println("unknown receiver:", run(p.toServer.OnID(404), "Player.Heal", 10))

	// A pointer travels as its ID, at any depth. One that the receiver lacks is nil.
	p.server.MustRegister("Teams", func(teams map[string][]*Player) {
		fmt.Printf("nested: %q and %v\n", teams["red"][0].Name, teams["red"][1])
	})
	check(run(p.toServer, "Teams", map[string][]*Player{"red": {ada, {Name: "a stranger"}}}))

	// By value, it is a plain copy.
	p.server.MustRegister("Copy", func(copied Player) { fmt.Printf("by value: %q\n", copied.Name) })
	check(run(p.toServer, "Copy", Player{Name: ada.Name}))

	// Deref overwrites the receiver's object, where the function allows that.
	show := func(player *Player) { fmt.Printf("Deref: %q has %d HP\n", player.Name, player.HP) }
	p.server.MustRegister("Show", show)
	p.server.MustRegister("Upload", show, rpc3.AllowDeref())
	fmt.Println("Deref refused:", run(p.toServer, "Show", rpc3.Deref(ada)))
	check(run(p.toServer, "Upload", rpc3.Deref(ada)))
}
