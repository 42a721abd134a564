// Package rooms measures a server that runs many small matches. In each, the
// players steer now and then, and every pawn moves and is sent to all in each tick.
// The clients are in another process.
package rooms

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/work"
)

// Inputs is the metric of the share of players' inputs that the server ran.
const Inputs = "inputs"

// A plan is what both contenders do.
type plan struct {
	Rooms, Players  int
	Rate, InputRate int     // a second
	Field           float64 // its side; pawns start in the middle, and wrap around
	Speed, Turn     float64 // units and radians a tick
	Millis          int     // of warm-up, and then of measuring
}

func planFor(r *harness.Run, rooms int) plan {
	return plan{
		Rooms: r.Size(rooms, 4), Players: 8, Rate: 30, InputRate: 10, Field: 1000, Speed: 0.5, Turn: 0.02,
		Millis: max(int(2*r.Duration/time.Millisecond), 300),
	}
}

// maxSpans is how often the time of measuring is repeated while nothing has happened in it,
// as when the machine stalls during a brief run. colyseus/server.js has the same.
const maxSpans = 10

// A tally is what a server spent and did while it was measured.
type tally struct {
	Rooms           int
	Micros, Seconds float64
	Updates, Inputs float64 // ticks that were sent to a player; inputs that were run
	Memory          float64 // bytes
}

// result scales the time up by the share of updates that a busy server skipped.
func (t tally) result(p plan) (harness.Result, error) {
	playerSeconds := float64(p.Rooms*p.Players) * t.Seconds
	delivered := t.Updates / playerSeconds / float64(p.Rate)
	if t.Rooms != p.Rooms || t.Updates == 0 || t.Inputs == 0 {
		return nil, fmt.Errorf("%d of %d rooms ran, with %.0f updates and %.0f inputs", t.Rooms, p.Rooms, t.Updates, t.Inputs)
	}
	return harness.Result{
		work.CPU:       t.Micros / 1000 / t.Seconds / float64(p.Rooms) / delivered,
		work.Memory:    t.Memory / 1000 / float64(p.Rooms),
		work.Delivered: 100 * delivered,
		Inputs:         100 * t.Inputs / playerSeconds / float64(p.InputRate),
	}, nil
}

// colyseusDir is relative to the module's root, where the benchmarks run.
const colyseusDir = "internal/rooms/colyseus"

// Colyseus runs Colyseus's server and its own clients under Node.js, over WebSocket.
func Colyseus(rooms int) harness.Benchmark {
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) { return runColyseus(planFor(r, rooms)) }}
}

func runColyseus(p plan) (harness.Result, error) {
	if err := harness.NeedNode(colyseusDir, "@colyseus/core"); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("node", "--expose-gc", filepath.Join(colyseusDir, "server.js"), string(encoded))
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var t tally
	if err := json.Unmarshal(output, &t); err != nil {
		return nil, err
	}
	return t.result(p)
}
