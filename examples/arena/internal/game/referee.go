package game

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

const (
	hitRadius    = 0.7
	respawnSteps = 2 * Rate
	restockSteps = 10 * Rate
)

var (
	validName  = regexp.MustCompile(`^[\pL\pN_-]{1,12}$`)
	errBadName = errors.New("a name has 1 to 12 letters, digits, dashes or underscores")
)

// A referee is the server's side of a match. It assigns to fields, and
// World.Tick works out who must be told.
type referee struct {
	*Match
	killsToWin int
	log        func(line string)
	hits       []hit // of this step
}

type hit struct{ shooter, victim *Player }

func newReferee(rpc *rpc3.RPC, mapName string, cfg Config) (*referee, error) {
	m, err := newMatch(rpc, replica.NewServer)
	if err != nil {
		return nil, err
	}
	r := &referee{Match: m, killsToWin: cfg.KillsToWin, log: cfg.Log}
	m.fired = r.judge
	m.World.OnLeave(r.leave)
	return r, errors.Join(
		m.load(mapName),
		rpc.Register("Enter", r.enter),
		rpc.Register("Walls", func() []string { return m.Map.walls() }),
		rpc.Register(rpc3.ListFunctions, rpc.Functions), // for "farcall types"
	)
}

// enter gives the caller a player.
func (r *referee) enter(caller *rpc3.Caller, name string) error {
	client := r.World.Client(caller.Conn())
	if client.ID() == 0 {
		return errors.New("join the match's world first")
	}
	if _, playing := r.Board.Rows[client.ID()]; playing {
		return errors.New("you are playing already")
	}
	if !validName.MatchString(name) {
		return errBadName
	}
	if err := r.spawn(client, name); err != nil {
		return err
	}
	r.Board.Rows[client.ID()] = Score{Name: name}
	r.announce("%s joined", name)
	return nil
}

// spawn starts a life. Each is a new node: to move the old one would overrule what its owner has predicted.
func (r *referee) spawn(owner *replica.Client, name string) error {
	p := &Player{Name: name, Pos: r.safeCell(), HP: MaxHP, Gun: Gun{Ammo: MaxAmmo}, Shield: Shield{Up: true}}
	_, err := r.World.Spawn(p, replica.OwnedBy(owner), replica.WithItems(&p.Gun, &p.Shield), replica.At(p.Pos.X, p.Pos.Y))
	return err
}

// leave clears the score of a client that has gone for good. What it owns is despawned without our help.
func (r *referee) leave(client *replica.Client, _ error) {
	if row, playing := r.Board.Rows[client.ID()]; playing {
		delete(r.Board.Rows, client.ID())
		r.announce("%s left", row.Name)
	}
}

// step runs the players' inputs, and then all that follows from them.
func (r *referee) step() error {
	err := r.Motion.Step()
	for _, h := range r.hits {
		err = errors.Join(err, r.hurt(h.victim, h.shooter))
	}
	r.hits = nil
	for p := range replica.All[Player](r.World) {
		track(p)
		if p.HP == 0 && p.respawn.elapsed() {
			err = errors.Join(err, r.revive(p))
		}
	}
	for kit := range replica.All[Medkit](r.World) {
		r.offer(kit)
	}
	return errors.Join(err, r.World.Tick())
}

// judge finds what a shot has hit. Inside Rewind the others are where the shooter
// saw them, so nobody has to aim ahead of a target to make up for lag.
func (r *referee) judge(shooter *Player) {
	if shooter.HP == 0 {
		return
	}
	r.Motion.Rewind(replica.NodeOf(shooter).Owner(), func() {
		for p := range replica.All[Player](r.World) {
			if p != shooter && p.HP > 0 && p.Pos.Minus(shooter.Pos).beside(shooter.Beam, hitRadius) {
				r.hits = append(r.hits, hit{shooter, p})
			}
		}
	})
	if crate := r.crateAt(shooter.Pos.Plus(shooter.Beam)); crate != nil {
		crate.HP--
		if crate.HP == 0 {
			replica.NodeOf(crate).Despawn() // for those who join later, too
		}
	}
}

func (r *referee) hurt(victim, shooter *Player) error {
	switch {
	case victim.HP == 0 || r.Board.Winner != "": // another shot came first
	case victim.Shield.Up:
		victim.Shield.Up = false
	case victim.HP > 1:
		victim.HP--
	default:
		return r.kill(victim, shooter)
	}
	return nil
}

func (r *referee) kill(victim, shooter *Player) error {
	victim.HP, victim.respawn = 0, respawnSteps
	r.announce("%s shot %s", shooter.Name, victim.Name)
	r.score(victim, 0, 1)
	if r.score(shooter, 1, 0).Kills >= r.killsToWin {
		r.Board.Winner = shooter.Name
	}
	return errors.Join(r.World.Call(victim, "Explode"), r.World.Call(victim, "Tell", shooter.Name+" got you!"))
}

func (r *referee) revive(dead *Player) error {
	node := replica.NodeOf(dead)
	defer node.Despawn()
	return r.spawn(node.Owner(), dead.Name)
}

// safeCell returns a free cell far from the living. Each failed try makes it less choosy.
func (r *referee) safeCell() Vec {
	for distance := 1.5 * Sight; ; distance -= 0.2 {
		if at := r.Map.randomCell(); !r.blocked(at) && r.playerNear(at, distance) == nil {
			return at
		}
	}
}

// playerNear returns a living player within the distance, or nil.
func (r *referee) playerNear(at Vec, distance float64) *Player {
	for p := range replica.All[Player](r.World) {
		if p.HP > 0 && p.Pos.Minus(at).Length() < distance {
			return p
		}
	}
	return nil
}

// track keeps the relevancy grid in step with a player: where it is seen, and what it sees.
func track(p *Player) {
	node := replica.NodeOf(p)
	node.MoveTo(p.Pos.X, p.Pos.Y)
	node.Owner().SetView(p.Pos.X, p.Pos.Y, Sight)
}

func (r *referee) offer(kit *Medkit) {
	kit.Taken = !kit.restock.elapsed()
	if p := r.playerNear(kit.Pos, hitRadius); p != nil && !kit.Taken {
		p.HP, p.Shield.Up = MaxHP, true
		kit.Taken, kit.restock = true, restockSteps
	}
}

// score adds to a player's row, and returns it.
func (r *referee) score(p *Player, kills, deaths int) Score {
	id := replica.NodeOf(p).Owner().ID()
	row := r.Board.Rows[id]
	r.Board.Rows[id] = Score{p.Name, row.Kills + kills, row.Deaths + deaths}
	return r.Board.Rows[id]
}

func (r *referee) announce(format string, args ...any) {
	r.Board.News = fmt.Sprintf(format, args...)
	r.log(r.Board.News)
}
