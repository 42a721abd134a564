package game

import (
	"math/rand/v2"

	"github.com/farcall/farcall/motion"
)

const thinkSteps = Rate / 4 // a bot reacts about as fast as a person

// A Bot knows what a person's client shows: the map, and whatever is in sight.
type Bot struct {
	goal, heading Vec
	wait          timer
}

// Think returns the bot's input for one step.
func (b *Bot) Think(m *Match) Input {
	me := m.Me()
	if me == nil || !b.wait.elapsed() {
		return Input{Run: b.heading}
	}
	b.wait = thinkSteps/2 + rand.N[timer](thinkSteps)

	var aim Vec
	if enemy, seen := nearestEnemy(m, me); seen {
		b.goal = enemy
		if rand.N(3) == 0 { // it gives people a chance
			aim = enemy.Minus(me.Pos).Plus(randomWay().Times(2 * rand.Float64())).Unit()
		}
	} else if b.goal == (Vec{}) || b.goal.Minus(me.Pos).Length() < 3 || rand.N(20) == 0 {
		b.goal = m.Map.randomCell()
	}

	b.heading = b.goal.Minus(me.Pos).Unit()
	if m.blocked(me.Pos.Plus(b.heading)) || rand.N(4) == 0 { // gets it out of corners, and makes it harder to hit
		b.heading = randomWay()
	}
	return Input{Run: b.heading, Fire: aim}
}

// nearestEnemy returns where the closest other living player is shown.
func nearestEnemy(m *Match, me *Player) (at Vec, seen bool) {
	for p := range motion.Visible[Player](m.Motion) {
		shown := motion.Shown(m.Motion, p)
		if p != me && shown.HP > 0 && (!seen || shown.Pos.Minus(me.Pos).Length() < at.Minus(me.Pos).Length()) {
			at, seen = shown.Pos, true
		}
	}
	return at, seen
}

func randomWay() Vec { return Vec{rand.NormFloat64(), rand.NormFloat64()}.Unit() }
