package game

// The game's measures. Distances are in cells of the map.
const (
	Rate    = 40 // steps a second
	Sight   = 13
	MaxHP   = 2
	MaxAmmo = 6
	CrateHP = 3

	stride      = 8.0 / Rate // how far a player runs in a step
	reach       = Sight - 2  // of a shot
	beamSteps   = Rate / 10  // for which a shot is seen
	fireSteps   = Rate / 4
	reloadSteps = Rate * 3 / 5
)

// An Input is what a player wants in one step. Each is a direction, no longer than 1, or zero.
type Input struct {
	Run  Vec `rep:"quant=0.05"`
	Fire Vec `rep:"quant=0.01"`
}

// fair checks each input on the server, which disconnects a client that fails. It
// allows for rounding, which can lengthen a direction a little.
func fair(_ *Player, in Input) bool { return in.Run.Length() < 1.05 && in.Fire.Length() < 1.05 }

// move is one step of one player. The server runs it for each input, and the
// player's own client runs it ahead of the server. It uses no clock and no chance,
// so both come to the same result. ../page/move.js is the same for a browser.
//
// It does not ask whether the player is alive, which a client learns too late to
// predict. Clients stop steering the dead, and the referee ignores their shots.
func (m *Match) move(p *Player, in Input) {
	// One axis at a time, so that a player slides along a wall.
	m.run(p, Vec{X: in.Run.X})
	m.run(p, Vec{Y: in.Run.Y})
	m.shoot(p, in.Fire)
}

func (m *Match) run(p *Player, way Vec) {
	next := p.Pos.Plus(way.Times(stride))
	if front := next.Plus(way.Unit().Times(0.45)); !m.blocked(front) {
		p.Pos = next
	}
}

func (m *Match) shoot(p *Player, aim Vec) {
	gun := &p.Gun
	if gun.Ammo < MaxAmmo && gun.Reload.elapsed() {
		gun.Ammo++
		gun.Reload = reloadSteps
	}
	ready := gun.Cooldown.elapsed()
	if gun.Cooldown <= fireSteps-beamSteps {
		p.Beam = Vec{}
	}
	if !ready || gun.Ammo == 0 || aim == (Vec{}) {
		return
	}
	gun.Ammo--
	gun.Cooldown, gun.Reload = fireSteps, reloadSteps
	p.Beam = m.trace(p.Pos, aim.Unit())
	if m.fired != nil {
		m.fired(p)
	}
}

// trace returns the way to where a shot ends. It passes through players, and stops in a wall or a crate.
func (m *Match) trace(from, direction Vec) Vec {
	length := 0.25
	for length < reach && !m.blocked(from.Plus(direction.Times(length))) {
		length += 0.25
	}
	return direction.Times(length)
}
