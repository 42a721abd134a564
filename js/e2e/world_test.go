package e2e_test

import (
	"math"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
)

// This file is the room of the scenarios in js/test/e2e/world.ts, which declares its types.

type (
	vec  struct{ X, Y float32 }
	keys struct {
		DX   int8
		Aim  float32 `rep:"angle=10"`
		Look struct {
			Tilt float32 `rep:"quant=0.01,min=-1,max=1"`
		}
	}
)

// A pawn has a predicted field of each way to pack a value.
type pawn struct {
	netid.Object
	Pos    vec            `rep:"quant=0.01" smooth:"linear"`
	Speed  float32        `rep:""`
	Yaw    float32        `rep:"angle=12" smooth:"angle"`
	Turn   [4]float32     `rep:"quaternion=10" smooth:"quaternion"`
	Fuel   float64        `rep:"quant=0.3,min=-50,max=50"`
	Steps  int            `rep:"owner"`
	Trail  []int8         `rep:""`
	Counts map[int8]uint8 `rep:""`
	Held   *chest         `rep:""`
}

// move has its twin in world.ts. Each conversion forbids a fused multiply, which JavaScript lacks.
func (p *pawn) move(in keys) {
	p.Speed = float32(p.Speed*0.9) + float32(in.DX)/7
	p.Pos.X += p.Speed
	p.Pos.Y -= in.Look.Tilt / 2
	p.Yaw += in.Aim
	p.Turn = [4]float32{p.Turn[1] + in.Aim, p.Turn[2], in.Look.Tilt, -p.Turn[0]}
	p.Fuel -= float64(in.Aim) / 2
	p.Steps++
	p.Trail = append(p.Trail[max(len(p.Trail)-3, 0):], in.DX)
	if p.Counts == nil {
		p.Counts = map[int8]uint8{}
	}
	p.Counts[in.DX]++
}

func (p *pawn) shove() int {
	p.Pos.X += 100
	return p.Steps
}

// aim returns where the ball was on the caller's screen, and where it is.
func (p *pawn) aim() (at [2]float64) {
	f := fieldOf(p)
	f.motion.Rewind(replica.NodeOf(p).Owner(), func() { at[0] = f.ball.X })
	at[1] = f.ball.X
	return at
}

// take makes a chest below the pawn.
func (p *pawn) take() (*chest, error) {
	p.Held = &chest{Big: 7}
	_, err := fieldOf(p).world.Spawn(p.Held, replica.ChildOf(replica.NodeOf(p)))
	return p.Held, err
}

func (p *pawn) drop() {
	replica.NodeOf(p.Held).Despawn()
}

func (*pawn) greet(string, *chest) {}

// A ball moves with the server's clock.
type ball struct {
	netid.Object
	X float64 `rep:"" smooth:"linear"` // the world's time, in milliseconds
}

type chest struct {
	netid.Object
	Big     uint64             `rep:""`
	Small   int64              `rep:""`
	ByID    map[uint64]string  `rep:""`
	ByPoint map[[2]int]bool    `rep:""`
	ByChest map[*chest]int     `rep:""`
	Names   map[string]int     `rep:""`
	When    time.Time          `rep:""`
	Nested  []map[int64]*chest `rep:""`
	Secret  string             `rep:"owner"`
}

type field struct {
	world  *replica.World
	motion *motion.Motion
	ball   *ball
	chest  *chest // a load-time node
}

func fieldOf(p *pawn) *field { return replica.NodeOf(p).World().Value().(*field) }

var playingField = room.Kind{Rate: 60, Open: func(r *room.Room) (func() error, error) {
	world, err := replica.NewServer(r.RPC(), replica.Config{Linger: time.Minute})
	if err != nil {
		return nil, err
	}
	f := &field{world: world, ball: &ball{}}
	world.SetValue(f)
	world.OnJoin(func(c *replica.Client) {
		p := &pawn{}
		_, err := world.Spawn(p, replica.OwnedBy(c))
		if err != nil || world.Call(p, "Greet", "welcome", f.chest) != nil {
			r.Close()
		}
	})
	return f.tick, f.setUp()
}}

func (f *field) setUp() error {
	w := f.world
	err := errors.Join(
		replica.Register[ball](w, "Ball"), replica.Register[chest](w, "Chest"),
		replica.Register[pawn](w, "Pawn",
			replica.ServerCall("Shove", (*pawn).shove), replica.ServerCall("Aim", (*pawn).aim),
			replica.ServerCall("Take", (*pawn).take), replica.ServerCall("Drop", (*pawn).drop), replica.ClientCall("Greet", (*pawn).greet)))
	if err != nil {
		return err
	}
	if f.motion, err = motion.New(w, motion.Config{MaxRewind: 10 * time.Second}); err != nil {
		return err
	}
	f.chest = &chest{
		Big: math.MaxUint64, Small: math.MinInt64, ByID: map[uint64]string{1 << 53: "a", 1<<53 + 1: "b", 5: "c"},
		ByPoint: map[[2]int]bool{{1, -2}: true}, Names: map[string]int{"__proto__": 1}, When: time.Unix(1, 0), Secret: "hidden",
	}
	f.chest.ByChest, f.chest.Nested = map[*chest]int{f.chest: 3}, []map[int64]*chest{{math.MaxInt64: f.chest}}
	_, err = w.Spawn(f.ball)
	return errors.Join(err, motion.Smooth[pawn](f.motion), motion.Smooth[ball](f.motion), motion.Predict(f.motion, (*pawn).move),
		w.Load(func() error {
			_, err := w.Spawn(f.chest)
			return err
		}))
}

func (f *field) tick() error {
	err := f.motion.Step()
	f.ball.X = f.world.ServerTime().Seconds() * 1000
	return errors.Join(err, f.world.Tick())
}
