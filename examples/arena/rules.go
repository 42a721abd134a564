package main

import (
	"errors"
	"fmt"

	"github.com/farcall/farcall/replica"
)

const (
	sight          = 13 // cells
	maxHP, maxAmmo = 2, 6
	crateHP        = 3
	stepTicks      = 5 // for a player to move one cell
	flightTicks    = 2 // for a shot to
	fireTicks      = 6
	reloadTicks    = 24
	respawnTicks   = 80
	medkitTicks    = 400
	shotLifetime   = sight * flightTicks
)

// simulate is one tick of the game, on the server. It assigns to fields, and
// World.Tick works out who must be told.
func (g *game) simulate() (err error) {
	for p := range replica.All[Player](g.world) {
		err = errors.Join(err, g.move(p), g.shoot(p))
	}
	for s := range replica.All[Shot](g.world) {
		err = errors.Join(err, g.fly(s))
	}
	for m := range replica.All[Medkit](g.world) {
		g.offer(m)
	}
	return err
}

// elapsed counts a timer down by one tick, and reports whether it has run out.
func elapsed(ticks *int) bool {
	*ticks = max(*ticks-1, 0)
	return *ticks == 0
}

func (g *game) move(p *Player) error {
	switch next := p.Pos.plus(p.heading); {
	case !elapsed(&p.wait):
	case p.HP == 0:
		g.revive(p)
		return g.world.Call(p, "Tell", "")
	case !g.blocked(next): // standing still, a player blocks itself
		p.wait = stepTicks
		place(p, next)
	}
	return nil
}

func (g *game) revive(p *Player) {
	place(p, g.safeCell(p))
	p.HP, p.gun.Ammo, p.shield.Up, p.heading = maxHP, maxAmmo, true, still
}

// safeCell returns a free cell far from enemies. Each failed try makes it less choosy.
func (g *game) safeCell(p *Player) vec {
	for room := 2 * sight * sight; ; room -= 4 {
		at := randomCell()
		if enemy := g.nearestEnemy(p, at); !g.blocked(at) && (enemy == nil || enemy.Pos.minus(at).squared() > room) {
			return at
		}
	}
}

// place keeps the relevancy grid in step with a player: where it is seen, and what it sees.
func place(p *Player, at vec) {
	p.Pos = at
	node := replica.NodeOf(p)
	x, y := at.floats()
	node.MoveTo(x, y)
	node.Owner().SetView(x, y, sight)
}

func (g *game) shoot(p *Player) error {
	gun := &p.gun
	if gun.Ammo < maxAmmo && elapsed(&gun.reload) {
		gun.Ammo, gun.reload = gun.Ammo+1, reloadTicks
	}
	if !elapsed(&gun.wait) {
		return nil
	}
	aim := gun.aim
	gun.aim = still
	if aim == still || gun.Ammo == 0 || p.HP == 0 {
		return nil
	}
	gun.Ammo, gun.wait, gun.reload = gun.Ammo-1, fireTicks, reloadTicks
	shot := &Shot{Pos: p.Pos.plus(aim), heading: aim, shooter: p}
	// Being owned, the shot leaves the game with its shooter.
	_, err := g.world.Spawn(shot, replica.At(shot.Pos.floats()), replica.OwnedBy(replica.NodeOf(p).Owner()), replica.Simulated())
	return err
}

func (g *game) fly(s *Shot) (err error) {
	node := replica.NodeOf(s)
	switch crate, victim := g.crateAt(s.Pos), g.playerAt(s.Pos); {
	case crate != nil:
		if crate.HP--; crate.HP == 0 {
			replica.NodeOf(crate).Despawn() // for those who join later, too
		}
	case victim != nil && victim != s.shooter:
		err = g.hit(victim, s.shooter)
	case tile(s.Pos) != '#' && s.age < shotLifetime:
		if s.age++; s.age%flightTicks == 0 {
			s.Pos = s.Pos.plus(s.heading)
			node.MoveTo(s.Pos.floats())
		}
		return nil
	}
	node.Despawn()
	return err
}

func (g *game) hit(victim, shooter *Player) error {
	if victim.shield.Up {
		victim.shield.Up = false
		return nil
	}
	if victim.HP--; victim.HP > 0 {
		return nil
	}
	victim.wait = respawnTicks
	g.board.add(shooter, 1, 0)
	g.board.add(victim, 0, 1)
	g.announce("%s shot %s", shooter.Name, victim.Name)
	return errors.Join(g.world.Call(victim, "Explode"), g.world.Call(victim, "Tell", shooter.Name+" got you!"))
}

func (g *game) offer(m *Medkit) {
	m.Taken = !elapsed(&m.wait)
	if p := g.playerAt(m.Pos); p != nil && !m.Taken {
		p.HP, p.shield.Up = maxHP, true
		m.Taken, m.wait = true, medkitTicks
	}
}

func (b *Scoreboard) add(p *Player, kills, deaths int) {
	id := replica.NodeOf(p).Owner().ID()
	b.Rows[id] = score{p.Name, b.Rows[id].Kills + kills, b.Rows[id].Deaths + deaths}
}

func (g *game) announce(format string, args ...any) {
	g.board.News = fmt.Sprintf(format, args...)
	fmt.Println(g.board.News)
}
