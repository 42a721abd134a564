package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/farcall/farcall/examples/arena/internal/game"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/replica"
)

const (
	matchHelp = "You are @@. WASD run, space stops, arrows or IJKL shoot, M lobby, Q quits."
	lobbyHelp = "1 to 9 join that match, Enter joins any, N starts a new one, Q quits."

	sidebarColumns = 26

	// Colours, as a terminal numbers them.
	grey, red, green, yellow, cyan, flash = "90", "91", "92", "33", "96", "97;41"
)

// screen returns what replaces the terminal's picture.
func screen(lines []string, help string) string {
	return "\x1b[H" + strings.Join(append(lines, paint(grey, help)), "\x1b[K\r\n") + "\x1b[J"
}

func drawLobby(lobby *game.Lobby, problem string) string {
	lines := []string{fmt.Sprintf("Lobby: %d online", lobby.Online), plain(lobby.News), ""}
	for i, match := range lobby.Matches[:min(len(lobby.Matches), 9)] {
		lines = append(lines, fmt.Sprintf("  %d  %-10s %d/%d", i+1, plain(match.Map), match.Players, game.Seats))
	}
	lines = append(lines, "")
	for _, remark := range lobby.Chat {
		lines = append(lines, plain(remark.Name+": "+remark.Text))
	}
	return screen(append(lines, "", paint(flash, problem)), lobbyHelp)
}

// drawMatch returns the map around our player, and a sidebar.
func drawMatch(m *game.Match, lobby *game.Lobby, columns, rows int) string {
	me := m.Me()
	if me == nil {
		return screen([]string{"Joining a match on " + m.Map.Name + "."}, matchHelp)
	}
	view := canvas{centre: motion.Shown(m.Motion, me).Pos, marks: map[spot]string{}}
	view.putScenery(m)
	view.putPlayers(m, me)
	lines := view.lines(m.Map, min(2*game.Sight, (columns-sidebarColumns)/2-1), min(game.Sight, (rows-2)/2))
	side := sidebar(m, me, lobby)
	for i := range min(len(lines), len(side)) {
		lines[i] += "  " + side[i]
	}
	return screen(lines, matchHelp)
}

// A spot is a place for one character. A cell of the map is two columns wide.
type spot struct{ column, row int }

func spotOf(at game.Vec) spot { return spot{int(math.Round(2 * at.X)), int(math.Round(at.Y))} }

// A canvas holds what is drawn over the map.
type canvas struct {
	centre game.Vec
	marks  map[spot]string
}

func (c canvas) put(at game.Vec, colour, sprite string) {
	s := spotOf(at)
	for _, r := range sprite {
		c.marks[s] = paint(colour, string(r))
		s.column++
	}
}

func (c canvas) putScenery(m *game.Match) {
	for crate := range replica.All[game.Crate](m.World) {
		c.put(crate.Pos, yellow, choose(crate.HP == game.CrateHP, "▒▒", "░░"))
	}
	for kit := range replica.All[game.Medkit](m.World) {
		c.put(kit.Pos, choose(kit.Taken, grey, green), choose(kit.Taken, "__", "++"))
	}
}

func (c canvas) putPlayers(m *game.Match, me *game.Player) {
	for p := range motion.Visible[game.Player](m.Motion) {
		// Shown is where a player should be drawn at this moment: our own ahead
		// of the server, and the others between two of its updates.
		shown := motion.Shown(m.Motion, p)
		colour := choose(p == me, cyan, red)
		for along := 1.0; along < min(shown.Beam.Length(), game.Sight); along++ {
			c.put(shown.Pos.Plus(shown.Beam.Unit().Times(along)), colour, "•")
		}
		if time.Since(p.ExplodedAt) < 400*time.Millisecond {
			for _, way := range []game.Vec{up, down, left, right} {
				c.put(shown.Pos.Plus(way), yellow, "**")
			}
		}
		c.put(shown.Pos, choose(time.Since(p.HurtAt) < 200*time.Millisecond, flash, colour), look(&shown, p == me))
	}
}

func look(p *game.Player, mine bool) string {
	switch {
	case p.HP == 0:
		return "xx"
	case mine:
		return "@@"
	case p.Shield.Up:
		return "[]"
	}
	return "><"
}

// lines returns the picture, to so many columns and rows on each side of the centre.
func (c canvas) lines(level *game.Map, columns, rows int) (lines []string) {
	middle := spotOf(c.centre)
	for row := middle.row - rows; row <= middle.row+rows; row++ {
		var line strings.Builder
		for column := middle.column - columns; column <= middle.column+columns+1; column++ {
			switch cell := (game.Vec{X: math.Floor(float64(column) / 2), Y: float64(row)}); {
			case level.Wall(cell):
				line.WriteString("█")
			case !level.Contains(cell) || cell.Minus(c.centre).Length() > game.Sight: // the server tells us nothing of it
				line.WriteString(" ")
			default:
				line.WriteString(cmp.Or(c.marks[spot{column, row}], choose(column%2 == 0, paint(grey, "."), " ")))
			}
		}
		lines = append(lines, line.String())
	}
	return lines
}

func sidebar(m *game.Match, me *game.Player, lobby *game.Lobby) []string {
	lines := []string{
		fmt.Sprintf("%s, %d online", m.Map.Name, lobby.Online),
		paint(grey, lobby.News),
		"",
		"Health " + paint(green, gauge(me.HP, game.MaxHP)) + choose(me.Shield.Up, " shield", ""),
		"Ammo   " + paint(cyan, gauge(me.Gun.Ammo, game.MaxAmmo)),
		paint(flash, choose(m.Board.Winner == "", me.Message, m.Board.Winner+" wins!")),
		plain(m.Board.News),
		"",
		paint(grey, "Kills Died"),
	}
	rows := m.Board.Rows
	ranking := slices.SortedFunc(maps.Keys(rows), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(rows[b].Kills, rows[a].Kills), cmp.Compare(a, b))
	})
	for _, id := range ranking {
		line := fmt.Sprintf("%5d %4d %s", rows[id].Kills, rows[id].Deaths, rows[id].Name)
		lines = append(lines, paint(choose(id == m.World.Local().ID(), cyan, ""), line))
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
