package game

import (
	"bytes"
	"iter"
	"math/rand/v2"
	"slices"
)

const wallTile, crateTile, medkitTile = '#', 'c', '+'

// A Map is a level. Every Go client has them all, so only a name is sent. A browser asks for the walls.
type Map struct {
	Name string
	// quarter is the top left of the map, which is mirrored both ways.
	quarter []string
}

// maps are played in turn.
var maps = []*Map{
	{"yard", []string{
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
	}},
	{"docks", []string{
		"####################",
		"#                   ",
		"#  +    ccc    ##   ",
		"#              ##   ",
		"#   ######     ##   ",
		"#                   ",
		"#           c       ",
		"#   ######  c   cc  ",
		"#               cc  ",
		"#                 + ",
		"#   cc   ###        ",
	}},
}

// findMap returns nil if no map has the name.
func findMap(name string) *Map {
	for _, m := range maps {
		if m.Name == name {
			return m
		}
	}
	return nil
}

func (m *Map) next() *Map { return maps[(slices.Index(maps, m)+1)%len(maps)] }

func (m *Map) size() (width, height int) { return 2 * len(m.quarter[0]), 2 * len(m.quarter) }

// Contains reports whether a point is on the map.
func (m *Map) Contains(at Vec) bool { return m.tile(at) != 0 }

// Wall reports whether a point is in a wall.
func (m *Map) Wall(at Vec) bool { return m.tile(at) == wallTile }

// tile returns what the map has at a point, or 0 outside it.
func (m *Map) tile(at Vec) byte {
	width, height := m.size()
	x, y := int(at.Cell().X), int(at.Cell().Y)
	if x < 0 || y < 0 || x >= width || y >= height {
		return 0
	}
	return m.quarter[min(y, height-1-y)][min(x, width-1-x)]
}

// cells yields those that have a tile, in the same order on every machine.
func (m *Map) cells(tile byte) iter.Seq[Vec] {
	width, height := m.size()
	return func(yield func(Vec) bool) {
		for i := range width * height {
			if at := (Vec{float64(i % width), float64(i / width)}); m.tile(at) == tile && !yield(at) {
				return
			}
		}
	}
}

// walls returns the map's rows, with '#' for a wall and a space for anything else.
func (m *Map) walls() []string {
	width, height := m.size()
	rows := make([]string, height)
	for y := range rows {
		row := bytes.Repeat([]byte{' '}, width)
		for x := range row {
			if m.Wall(Vec{float64(x), float64(y)}) {
				row[x] = wallTile
			}
		}
		rows[y] = string(row)
	}
	return rows
}

func (m *Map) randomCell() Vec {
	width, height := m.size()
	return Vec{float64(rand.N(width)), float64(rand.N(height))}
}
