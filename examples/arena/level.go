package main

import (
	"math/rand/v2"
	"slices"

	"github.com/farcall/farcall/replica"
)

// quarter is the top left of the map, which is mirrored both ways.
// # is a wall, c a crate and + a medkit.
var quarter = [...]string{
	"########################",
	"#                       ",
	"#                       ",
	"#   ####   cc     ###   ",
	"#   #+     cc           ",
	"#   #                   ",
	"#   #         ##     c  ",
	"#             ##     c  ",
	"#       cc              ",
	"#                       ",
	"#                  ###  ",
	"#   ##    ###      #    ",
	"#   cc             c  + ",
	"#                       ",
}

var width, height = 2 * len(quarter[0]), 2 * len(quarter)

// tile returns what the map has in a cell, or 0 outside it.
func tile(at vec) byte {
	if at.X < 0 || at.Y < 0 || at.X >= width || at.Y >= height {
		return 0
	}
	return quarter[min(at.Y, height-1-at.Y)][min(at.X, width-1-at.X)]
}

// load spawns the load-time nodes. Every machine builds them for itself, so only
// what happens to them later is sent. Walls never change, and need no nodes.
func (g *game) load() error {
	_, err := g.world.Spawn(g.board)
	for i := 0; i < width*height && err == nil; i++ {
		switch at := (vec{i % width, i / width}); tile(at) {
		case 'c':
			_, err = g.world.Spawn(&Crate{Pos: at, HP: crateHP}, replica.At(at.floats()))
		case '+':
			_, err = g.world.Spawn(&Medkit{Pos: at}, replica.At(at.floats()))
		}
	}
	return err
}

func (g *game) crateAt(at vec) *Crate {
	return find(g.world, func(c *Crate) bool { return c.Pos == at })
}

func (g *game) playerAt(at vec) *Player {
	return find(g.world, func(p *Player) bool { return p.Pos == at && p.HP > 0 })
}

func (g *game) blocked(at vec) bool {
	return tile(at) == '#' || g.crateAt(at) != nil || g.playerAt(at) != nil
}

func randomCell() vec { return vec{rand.N(width), rand.N(height)} }

// nearestEnemy returns the closest other living player that this machine has, or nil.
func (g *game) nearestEnemy(me *Player, at vec) (nearest *Player) {
	for p := range replica.All[Player](g.world) {
		if p != me && p.HP > 0 && (nearest == nil || p.Pos.minus(at).squared() < nearest.Pos.minus(at).squared()) {
			nearest = p
		}
	}
	return nearest
}

// find returns the oldest T that matches, or nil.
func find[T any](world *replica.World, matches func(*T) bool) *T {
	for obj := range replica.All[T](world) {
		if matches(obj) {
			return obj
		}
	}
	return nil
}

// A vec is a cell of the map, or the way from one to another.
type vec struct{ X, Y int }

var (
	still                 = vec{}
	up, down, left, right = vec{0, -1}, vec{0, 1}, vec{-1, 0}, vec{1, 0}
	directions            = []vec{up, down, left, right}
)

func (v vec) plus(w vec) vec         { return vec{v.X + w.X, v.Y + w.Y} }
func (v vec) minus(w vec) vec        { return vec{v.X - w.X, v.Y - w.Y} }
func (v vec) squared() int           { return v.X*v.X + v.Y*v.Y }
func (v vec) floats() (x, y float64) { return float64(v.X), float64(v.Y) }
func (v vec) isStep() bool           { return v == still || slices.Contains(directions, v) }
