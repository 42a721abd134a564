package motion_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

type Kart struct {
	netid.Object
	X float32 `rep:"quant=0.01" smooth:"linear"`
}

type Pedals struct{ Gas bool }

// Drive runs on the owner at once, and later on the server.
func (k *Kart) Drive(in Pedals) {
	if in.Gas {
		k.X += 0.5
	}
}

// A race is the game on one machine. The server and its clients set it up alike.
type race struct {
	rpc    *rpc3.RPC
	world  *replica.World
	motion *motion.Motion
}

func newRace(newWorld func(*rpc3.RPC, replica.Config) (*replica.World, error)) race {
	rpc := rpc3.New(rpc3.Config{Polled: true})
	world, err := newWorld(rpc, replica.Config{})
	exitOn(err)
	exitOn(replica.Register[Kart](world, "Kart"))
	m, err := motion.New(world, motion.Config{Rate: 60})
	exitOn(err)
	exitOn(motion.Smooth[Kart](m))
	exitOn(motion.Predict(m, (*Kart).Drive))
	return race{rpc, world, m}
}

func Example() {
	server, onServer := newRace(replica.NewServer), &Kart{}
	server.world.OnJoin(func(player *replica.Client) {
		_, err := server.world.Spawn(onServer, replica.OwnedBy(player))
		exitOn(err)
	})
	listener, err := peer.Listen("127.0.0.1:0", server.rpc, peer.Config{})
	exitOn(err)
	defer listener.Close()

	client := newRace(replica.NewClient)
	dialler, err := peer.Client(client.rpc, peer.Config{})
	exitOn(err)
	defer dialler.Close()
	_, err = dialler.Dial(context.Background(), listener.DialAddr())
	exitOn(err)

	// Each end would have a loop of its own.
	pedals := Pedals{Gas: true}
	for range time.Tick(time.Second / 60) {
		client.rpc.Poll()
		for mine := range replica.All[Kart](client.world) {
			exitOn(motion.Steer(client.motion, mine, pedals))
			if pedals.Gas {
				fmt.Println("at once: the owner is at", mine.X, "and the server has", onServer.X)
			}
			pedals.Gas = false
		}
		exitOn(client.motion.Step())
		exitOn(client.world.Tick())

		server.rpc.Poll()
		exitOn(server.motion.Step())
		exitOn(server.world.Tick())
		if onServer.X > 0 {
			fmt.Println("later: the server has", onServer.X)
			return
		}
	}
	// Output:
	// at once: the owner is at 0.5 and the server has 0
	// later: the server has 0.5
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
