package farcalltest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
)

const (
	// quietSteps is how many steps in a row must find nothing to do. One is too
	// few: a call can arrive, and be acknowledged, just after its receiver polled.
	quietSteps = 2
	// maxReported is the most lines that a failure lists.
	maxReported = 20
)

// Settle steps the game until no call or value is on its way, and then fails the
// test for each field in which a client differs from what it should hold, as
// [replica.Compare] decides. It does not wait for what Simulate may do later.
//
// It ends the test, saying why, if the game has not settled after a minute, or
// if a client has been disconnected and [Game.Leave] has not excused it.
func (g *Game) Settle() {
	g.t.Helper()
	for start, quiet := time.Now(), 0; quiet < quietSteps; quiet++ {
		ran := g.step()
		g.requireConnected()
		waits := g.waits()
		if ran > 0 {
			waits = append(waits, "calls are still arriving")
		}
		if len(waits) == 0 {
			continue
		}
		quiet = -1
		if time.Since(start) >= awaitLimit {
			g.t.Fatalf("farcalltest: the game has not settled after %v:%s", awaitLimit, list(append(g.differences(), waits...)))
		}
	}
	if differences := g.differences(); len(differences) > 0 {
		g.t.Errorf("farcalltest: the game has settled, and clients differ from the server:%s", list(differences))
	}
}

func (g *Game) requireConnected() {
	g.t.Helper()
	for i := range g.Clients {
		if cause := context.Cause(g.Cluster.Clients[i].Conn.Context()); cause != nil && !g.left[i] {
			g.t.Fatalf("farcalltest: client %d is disconnected: %v", i, cause)
		}
	}
}

// waits says what keeps each client from having settled.
func (g *Game) waits() (lines []string) {
	for i, world := range g.Clients {
		var why string
		switch c := g.Cluster.Clients[i]; {
		case g.left[i] && (c.ServerConn == nil || c.ServerConn.Context().Err() != nil):
			continue
		case g.left[i]:
			why = "has left, and the server has not noticed"
		case !world.Local().Synced():
			why = "has not finished joining"
		case !replica.Settled(g.Server, world):
			why = "has not acknowledged all that the server has for it"
		case busy(c.Conn) || busy(c.ServerConn):
			why = "has messages on their way"
		default:
			continue
		}
		lines = append(lines, fmt.Sprintf("client %d %s", i, why))
	}
	return lines
}

func busy(conn *peer.Conn) bool {
	s := conn.Stats()
	return s.SendQueue+s.InFlight+s.ReceiveQueue > 0
}

// differences lists what is wrong on each client, with the server's view of it.
func (g *Game) differences() (lines []string) {
	for i, world := range g.Clients {
		if g.left[i] {
			continue
		}
		found, err := replica.Compare(g.Server, world)
		if err != nil {
			lines = append(lines, fmt.Sprintf("client %d: %v", i, err))
		}
		for _, d := range found {
			line := fmt.Sprintf("client %d: %v", i, d)
			if obj, ok := g.Cluster.Server.RPC.Objects().Lookup(d.ID); ok {
				if why := g.Server.Explain(g.Cluster.Clients[i].ServerConn, obj, d.Field); why.Reason != replica.NotReplicated {
					line += fmt.Sprintf(" (%v)", why)
				}
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func list(lines []string) string {
	if more := len(lines) - maxReported; more > 0 {
		lines = append(lines[:maxReported:maxReported], fmt.Sprintf("and %d more", more))
	}
	return "\n" + strings.Join(lines, "\n")
}
