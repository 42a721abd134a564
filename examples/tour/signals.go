package main

import (
	"fmt"

	"github.com/farcall/farcall/rpc3"
)

func signals() {
	p := newPair()
	defer p.close()
	p.server.MustRegister("Finish", func() {})
	explode := func(force int) {
		check(p.client.Signal("Explosion", force))
		check(run(p.toServer, "Finish")) // starts once the signal has run there
	}

	// Many slots share a name. A signal runs the local ones, then goes out.
	must(p.client.Slot("Explosion", func(force int) { fmt.Println("client: shakes the camera by", force) }))
	must(p.server.Slot("Explosion", func(force int) { fmt.Println("server: breaks the windows") }))

	// A higher priority runs first, and can stop the rest on its machine.
	must(p.server.Slot("Explosion", func(force int) error {
		if force < 5 {
			fmt.Println("server: the shield holds")
			return rpc3.StopSignal
		}
		fmt.Println("server: the shield fails")
		return nil
	}, rpc3.SlotPriority(10)))

	// A slot that is bound to an object goes away with it.
	ada := &Player{Name: "ada"}
	must(p.server.Objects().Add(ada))
	must(p.server.Slot("Explosion", func(force int) { fmt.Println("server:", ada.Name, "ducks") }, rpc3.BoundTo(ada)))

	explode(1)
	explode(7)
	p.server.Objects().Remove(ada)
	explode(9)
}
