package replica_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

type Player struct {
	netid.Object
	Name string `rep:"initial"`
	HP   int    `rep:"notify=OnHP"`
}

// OnHP runs on clients.
func (p *Player) OnHP(old int) { fmt.Printf("%s: %d -> %d\n", p.Name, old, p.HP) }

// Heal runs on the server.
func (p *Player) Heal(amount int) { p.HP += amount }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	register := func(w *replica.World) {
		check(replica.Register[Player](w, "Player", replica.ServerCall("Heal", (*Player).Heal)))
	}

	serverRPC := rpc3.New(rpc3.Config{Polled: true})
	server, err := replica.NewServer(serverRPC, replica.Config{})
	check(err)
	register(server)
	serverRPC.OnConnect(func(conn *peer.Conn) {
		_, err := server.Spawn(&Player{Name: "ada", HP: 70}, replica.OwnedBy(server.Client(conn)))
		check(err)
	})
	listener, err := peer.Listen("127.0.0.1:0", serverRPC, peer.Config{})
	check(err)
	defer listener.Close()

	clientRPC := rpc3.New(rpc3.Config{Polled: true})
	client, err := replica.NewClient(clientRPC, replica.Config{})
	check(err)
	register(client)
	client.OnSynced(func(*replica.Client) {
		for p := range replica.All[Player](client) {
			check(client.Call(p, "Heal", 30))
		}
	})
	dialer, err := peer.Client(clientRPC, peer.Config{})
	check(err)
	defer dialer.Close()
	_, err = dialer.Dial(context.Background(), listener.DialAddr())
	check(err)

	// Each end would have a loop of its own.
	for range time.Tick(time.Second / 60) {
		serverRPC.Poll()
		check(server.Tick())
		clientRPC.Poll()
		check(client.Tick())
		for p := range replica.All[Player](client) {
			if p.HP == 100 {
				return
			}
		}
	}
	// Output:
	// ada: 0 -> 70
	// ada: 70 -> 100
}

func ExampleWorld_Load() {
	type Door struct {
		netid.Object
		Open bool `rep:""`
	}
	world, err := replica.NewServer(rpc3.New(rpc3.Config{Polled: true}), replica.Config{})
	check(err)
	check(replica.Register[Door](world, "Door"))

	// Clients run the same function, and so have the same doors under the same IDs.
	check(world.Load(func() error {
		node, err := world.Spawn(&Door{}, replica.At(10, 20))
		if err == nil {
			node.SetDormant(true)
			fmt.Println(node.Kind(), node.Head().NetworkID())
		}
		return err
	}))
	// Output: load-time 2147483648
}
