package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/farcall/farcall/cmd/farcall/internal/changes"
	"github.com/farcall/farcall/cmd/farcall/internal/cmdline"
	"github.com/farcall/farcall/internal/sleep"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// frame is how often the observer applies and acknowledges updates.
const frame = 10 * time.Millisecond

var watchCommand = command{
	name: "watch", params: "ADDR",
	summary: "follow a server's replicated objects, live",
	details: `Watch joins a server's replicated world, and needs none of its Go types. It prints
the objects that this client may see, then what changes, until it is interrupted:

  + Player 7 Name="ada" HP=100 Ammo=null     appeared; a hidden field is null
  ~ Player 7 HP=100->90                      changed
  - Player 7                                 despawned, or no longer relevant

The server treats it as any other client, and may give it a player.`,
	setup: func(flags *flag.FlagSet) action {
		w := &watcher{dialler: newDialler(flags), interval: 100 * time.Millisecond}
		flags.BoolVar(&w.once, "once", false, "print the objects, and exit")
		flags.Var(cmdline.Duration(&w.interval, frame, maxDuration), "interval", "look for changes once in this `TIME`")
		flags.Var(cmdline.Duration(&w.duration, time.Millisecond, maxDuration), "duration", "stop after this `TIME`")
		flags.Func("type", "show only the type of this `NAME`; may be repeated", func(name string) error {
			w.tracker.Types = append(w.tracker.Types, name)
			return nil
		})
		return w.run
	},
}

type watcher struct {
	dialler            *dialler
	once               bool
	interval, duration time.Duration
	tracker            changes.Tracker

	rpc   *rpc3.RPC
	world *replica.World
	conn  *peer.Conn
}

func (w *watcher) run(ctx context.Context, e *env, args []string) (err error) {
	w.rpc, w.tracker.Style = w.dialler.newRPC(true), e.style()
	if w.world, err = replica.NewObserver(w.rpc, replica.Config{}); err != nil {
		return err
	}
	if w.conn, err = w.dialler.connect(ctx, w.rpc, args[0]); err != nil {
		return err
	}
	defer w.conn.Peer().Close()
	if err := w.join(ctx); err != nil {
		return err
	}

	start := time.Now()
	shown, err := w.show(e)
	if err == nil && shown == 0 {
		e.log.Linef("there are no objects to show")
	}
	for last := start; err == nil && !w.once && (w.duration == 0 || time.Since(start) < w.duration) && sleep.For(frame, ctx.Done()); {
		if err = w.step(); err == nil && time.Since(last) >= w.interval {
			last = time.Now()
			_, err = w.show(e)
		}
	}
	return err
}

// join waits until the observer has all that it may see.
func (w *watcher) join(ctx context.Context) error {
	joining, cancel := context.WithTimeout(ctx, w.dialler.timeout)
	defer cancel()
	for !w.world.Local().Synced() {
		if !sleep.For(frame, joining.Done()) {
			return withHint(fmt.Errorf("waiting for the server's world: %w", joining.Err()),
				"The server must have a replica.NewServer world, and tick it. A large one may need a longer --timeout.\n"+
					"If its worlds are in rooms, pick one with --room or --kind.")
		}
		if err := w.step(); err != nil {
			return err
		}
	}
	return nil
}

// step fails once the connection has ended, so that the objects which go with it are not shown as despawned.
func (w *watcher) step() error {
	w.rpc.Poll()
	if err := w.world.Tick(); err != nil {
		return err
	}
	if cause := context.Cause(w.conn.Context()); cause != nil {
		return fmt.Errorf("%w: %w", peer.ErrClosed, explainEnd(cause))
	}
	return nil
}

// show prints what has changed, and returns the number of events.
func (w *watcher) show(e *env) (int, error) {
	snapshot := w.world.Snapshot(replica.Query{})
	events, err := w.tracker.Next(snapshot)
	if err != nil {
		return 0, err
	}
	for _, event := range events {
		if e.json {
			e.out.JSON(watchRecordOf(event, snapshot.Tick))
		} else {
			e.out.Linef("%s", watchLine(event))
		}
	}
	return len(events), e.out.Err()
}

var marks = map[changes.Kind]string{changes.Appeared: "+", changes.Changed: "~", changes.Left: "-"}

func watchLine(event changes.Event) string {
	var line strings.Builder
	fmt.Fprintf(&line, "%s %s %d", marks[event.Kind], event.Type, event.ID)
	for _, f := range event.Fields {
		if f.Old == nil {
			fmt.Fprintf(&line, " %s=%s", f.Name, f.Value)
		} else {
			fmt.Fprintf(&line, " %s=%s->%s", f.Name, f.Old, f.Value)
		}
	}
	return line.String()
}

type watchRecord struct {
	Event  changes.Kind               `json:"event"`
	Tick   uint64                     `json:"tick"`
	Type   string                     `json:"type"`
	ID     netid.ID                   `json:"id,string"` // many tools would round the number
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
}

func watchRecordOf(event changes.Event, tick uint64) watchRecord {
	record := watchRecord{event.Kind, tick, event.Type, event.ID, map[string]json.RawMessage{}}
	for _, f := range event.Fields {
		record.Fields[f.Name] = f.Value
	}
	return record
}
