package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/farcall/farcall/replica"
)

const (
	sidebarColumns = 26

	// Colours, as a terminal numbers them.
	grey, red, green, yellow, cyan, flash = "90", "91", "92", "33", "96", "97;41"
)

// draw returns the whole screen: the map around me, two columns to a cell, and a sidebar.
func (g *game) draw(me *Player, columns, rows int) string {
	reach := vec{min(sight, ((columns-sidebarColumns)/2-1)/2), min(sight, (rows-2)/2)}
	sprites, sidebar := g.sprites(me), g.sidebar(me)
	var screen strings.Builder
	screen.WriteString("\x1b[H")
	for y := -reach.Y; y <= reach.Y; y++ {
		for x := -reach.X; x <= reach.X; x++ {
			switch at := me.Pos.plus(vec{x, y}); {
			case tile(at) == '#':
				screen.WriteString("██")
			case tile(at) == 0 || x*x+y*y > sight*sight: // the server tells us nothing of it
				screen.WriteString("  ")
			default:
				screen.WriteString(cmp.Or(sprites[at], paint(grey, ". ")))
			}
		}
		if line := y + reach.Y; line < len(sidebar) {
			screen.WriteString("  " + sidebar[line])
		}
		screen.WriteString("\x1b[K\r\n")
	}
	return screen.String() + paint(grey, help) + "\x1b[J"
}

func (g *game) sprites(me *Player) map[vec]string {
	sprites := map[vec]string{}
	for c := range replica.All[Crate](g.world) {
		sprites[c.Pos] = paint(yellow, choose(c.HP == crateHP, "▒▒", "░░"))
	}
	for m := range replica.All[Medkit](g.world) {
		sprites[m.Pos] = choose(m.Taken, paint(grey, "__"), paint(green, "++"))
	}
	for s := range replica.All[Shot](g.world) {
		sprites[s.Pos] = paint(choose(replica.NodeOf(s).Owner() == g.world.Local(), cyan, red), "o ")
	}
	for p := range replica.All[Player](g.world) {
		colour := choose(time.Since(p.hurtAt) < 200*time.Millisecond, flash, choose(p == me, cyan, red))
		sprites[p.Pos] = paint(colour, look(p, me))
		if time.Since(p.explodedAt) < 400*time.Millisecond {
			for _, d := range directions {
				sprites[p.Pos.plus(d)] = paint(yellow, "**")
			}
		}
	}
	return sprites
}

func look(p, me *Player) string {
	switch {
	case p.HP == 0:
		return "xx"
	case p == me:
		return "@@"
	case p.shield.Up:
		return "[]"
	}
	return "><"
}

func (g *game) sidebar(me *Player) []string {
	lines := []string{
		"Health " + paint(green, gauge(me.HP, maxHP)) + choose(me.shield.Up, " shield", ""),
		"Ammo   " + paint(cyan, gauge(me.gun.Ammo, maxAmmo)),
		paint(flash, me.message),
		plain(g.board.News),
		"",
		paint(grey, "Kills Died"),
	}
	rows := g.board.Rows
	ranking := slices.SortedFunc(maps.Keys(rows), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(rows[b].Kills, rows[a].Kills), cmp.Compare(a, b))
	})
	for _, id := range ranking {
		line := fmt.Sprintf("%5d %4d %s", rows[id].Kills, rows[id].Deaths, rows[id].Name)
		lines = append(lines, paint(choose(id == g.world.Local().ID(), cyan, ""), line))
	}
	return lines
}

func gauge(n, most int) string {
	n = min(max(n, 0), most)
	return strings.Repeat("■", n) + strings.Repeat("·", most-n)
}

func paint(colour, text string) string { return "\x1b[" + colour + "m" + plain(text) + "\x1b[m" }

// plain makes text from another machine safe to print: its control characters could take over the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune { return choose(unicode.IsGraphic(r), r, '?') }, text)
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
