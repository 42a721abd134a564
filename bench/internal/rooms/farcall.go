package rooms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/work"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// A pawn's position has 16 bits an axis.
type pawn struct {
	netid.Object
	Pos [2]float32 `rep:"quant=0.016,min=0,max=1000"`

	heading float64
}

func (w *pawn) step(p plan) {
	sin, cos := math.Sincos(w.heading)
	for axis, along := range [2]float64{cos, sin} {
		w.Pos[axis] = float32(math.Mod(float64(w.Pos[axis])+p.Speed*along+p.Field, p.Field))
	}
}

// Farcall runs package room, with a replicated world in each room.
func Farcall(rooms int) harness.Benchmark {
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) { return serve(r, planFor(r, rooms)) }, Remote: play}
}

// counters are those of all rooms together.
type counters struct{ inputs, updates atomic.Int64 }

// An invitation tells the clients' process what to do.
type invitation struct {
	Addr string
	Plan plan
}

func openMatch(r *room.Room, p plan, total *counters) (tick func() error, err error) {
	world, err := replica.NewServer(r.RPC(), replica.Config{})
	if err != nil {
		return nil, err
	}
	pawns := map[*peer.Conn]*pawn{}
	r.RPC().OnConnect(func(conn *peer.Conn) {
		pawns[conn] = &pawn{Pos: [2]float32{float32(p.Field / 2), float32(p.Field / 2)}}
		_, err := world.Spawn(pawns[conn], replica.OwnedBy(world.Client(conn)))
		harness.Check(err)
	})
	r.RPC().MustRegister("Steer", func(caller *rpc3.Caller, heading float32) {
		pawns[caller.Conn()].heading = float64(heading)
		total.inputs.Add(1)
	})
	return func() error {
		for _, w := range pawns {
			w.step(p)
		}
		before := world.Stats().Updates
		err := world.Tick()
		total.updates.Add(int64(world.Stats().Updates - before))
		return err
	}, replica.Register[pawn](world, "Pawn")
}

func serve(r *harness.Run, p plan) (harness.Result, error) {
	rpc := rpc3.New(rpc3.Config{})
	host, err := room.NewHost(rpc, room.Config{})
	if err != nil {
		return nil, err
	}
	var total counters
	if err := host.Define("match", room.Kind{MaxClients: p.Players, Rate: p.Rate, Open: func(r *room.Room) (func() error, error) {
		return openMatch(r, p, &total)
	}}); err != nil {
		return nil, err
	}
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	if err != nil {
		return nil, err
	}
	clients, err := r.StartRemote()
	if err != nil {
		return nil, err
	}
	idleMemory := harness.LiveMemory()
	var ok bool
	if err := clients.Ask(invitation{server.DialAddr(), p}, &ok); err != nil {
		return nil, fmt.Errorf("the clients' process failed: %w", err)
	}
	span := time.Duration(p.Millis) * time.Millisecond
	time.Sleep(span)

	since, inputs, updates := r.Start(), total.inputs.Load(), total.updates.Load()
	for range maxSpans {
		time.Sleep(span)
		if total.inputs.Load() > inputs && total.updates.Load() > updates {
			break
		}
	}
	u := since()
	t := tally{
		Rooms: len(host.Rooms(room.Query{})), Micros: harness.Micros(u.CPU), Seconds: u.Wall.Seconds(),
		Updates: float64(total.updates.Load() - updates), Inputs: float64(total.inputs.Load() - inputs),
	}
	t.Memory = harness.LiveMemory() - idleMemory
	if err := clients.Ask(true, &ok); err != nil || !ok {
		return nil, cmp.Or(err, errors.New("a client does not see every player of its room move"))
	}
	return t.result(p)
}

// A player is a client in a room.
type player struct {
	rpc   *rpc3.RPC
	world *replica.World
	steer rpc3.Target
}

func (pl *player) join(addr string) error {
	ctx, lobby := context.Background(), rpc3.New(rpc3.Config{})
	client, err := peer.Listen("127.0.0.1:0", lobby, peer.Config{})
	if err != nil {
		return err
	}
	conn, err := client.Redial(ctx, addr)
	if err != nil {
		return err
	}
	pl.rpc = rpc3.New(rpc3.Config{Polled: true})
	if pl.world, err = replica.NewClient(pl.rpc, replica.Config{}); err != nil {
		return err
	}
	if err := replica.Register[pawn](pl.world, "Pawn"); err != nil {
		return err
	}
	inside, err := room.Join(ctx, conn, pl.rpc, room.Query{Kind: "match", Create: true})
	pl.steer = pl.rpc.To(inside).Reliability(peer.UnreliableSequenced)
	return err
}

// follows reports whether the player has seen every pawn of its room move.
func (pl *player) follows(p plan) bool {
	moved := 0
	for w := range replica.All[pawn](pl.world) {
		if w.Pos != [2]float32{float32(p.Field / 2), float32(p.Field / 2)} {
			moved++
		}
	}
	return moved == p.Players
}

// play is the clients' process. It answers once all have joined, and then says whether all follow their rooms.
func play(server *harness.Pipe) error {
	var in invitation
	if err := server.Receive(&in); err != nil {
		return err
	}
	p := in.Plan
	players := make([]player, p.Rooms*p.Players)
	if err := work.Parallel(len(players), work.Dialers, func(i int) error { return players[i].join(in.Addr) }); err != nil {
		return err
	}
	if err := server.Send(true); err != nil {
		return err
	}
	var asked atomic.Pointer[time.Time]
	go func() {
		var question bool
		harness.Check(server.Receive(&question))
		asked.Store(new(time.Now()))
	}()

	turns, ticker := p.Rate/p.InputRate, time.NewTicker(time.Second/time.Duration(p.Rate))
	for tick := 0; ; tick++ {
		for i := range players {
			pl := &players[i]
			pl.rpc.Poll()
			if i%turns == tick%turns {
				harness.Check(pl.steer.Call("Steer", float32(float64(tick)*p.Turn)))
			}
			harness.Check(pl.world.Tick())
		}
		if at := asked.Load(); at != nil {
			// A process that is short of a processor may still be catching up.
			all := !slices.ContainsFunc(players, func(pl player) bool { return !pl.follows(p) })
			if all || time.Since(*at) > 10*time.Second {
				return server.Send(all)
			}
		}
		<-ticker.C
	}
}
