package arena

import (
	"fmt"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/work"
)

// kept is the fraction of ticks in which clients must hear from the server.
const kept = 0.9

// Farcall measures a whole server process at 30 Hz, on a [relay]. Views are fixed
// at the start, or else the grid keeps them around each client's own object.
func Farcall(s Setting, grid bool) harness.Benchmark {
	return harness.Benchmark{Remote: runCrowd, Run: func(r *harness.Run) (harness.Result, error) {
		p := planFor(r, s)
		server, err := serve(r, briefing{Plan: p, Relayed: true, Grid: grid})
		if err != nil {
			return nil, err
		}
		t, err := server.run(r, p.Clients)
		if err != nil {
			return nil, err
		}
		// A server that sends less often would look cheaper than it is.
		if updates := t.messages / server.script.measured() / float64(p.Clients); updates < kept && !r.Brief {
			return nil, fmt.Errorf("clients got only %.2f updates a tick", updates)
		}
		return harness.Result{
			work.CPU:    harness.Millis(t.ticking) / server.script.measured(),
			WholeCPU:    harness.Millis(t.CPU) / server.script.measured(),
			Payload:     t.payload / server.script.units(),
			work.Wire:   t.wire / server.script.units(),
			work.Rate:   server.script.measured() / t.Wall.Seconds(),
			work.Memory: (harness.LiveMemory() - server.baseline) / 1e6,
		}, nil
	}}
}

// Capacity adds clients on real sockets, a quarter more each time, until the
// ticks run 5% late or a tenth of the updates fail to arrive. It reports the last
// number that held, and the server's CPU time then.
func Capacity(s Setting) harness.Benchmark {
	return harness.Benchmark{Remote: runCrowd, Run: func(r *harness.Run) (harness.Result, error) {
		s.Clients = s.Objects // the most that can have an object of their own
		p := planFor(r, s)
		server, err := serve(r, briefing{Plan: p})
		if err != nil {
			return nil, err
		}
		held, ticks := harness.Result{Clients: 0}, server.script.measured()
		for clients := r.Size(250, 20); clients <= r.Size(p.Clients, 25); clients += clients / 4 {
			t, err := server.run(r, clients)
			if err != nil {
				return nil, err
			}
			if t.Wall.Seconds() > 1.05*ticks*period.Seconds() || t.messages < kept*ticks*float64(clients) {
				break
			}
			held = harness.Result{Clients: float64(clients), work.CPU: harness.Millis(t.CPU) / ticks}
		}
		return held, nil
	}}
}
