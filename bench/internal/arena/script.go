package arena

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/work"
	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// Script times the TypeScript client, as package web embeds it, as it applies what a real
// server has sent to one client. Everything must be in that client's view.
func Script(s Setting) harness.Benchmark {
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		if _, err := exec.LookPath("node"); err != nil {
			return nil, fmt.Errorf("%w: needs Node.js", harness.ErrSkipped)
		}
		sc := planFor(r, s).script()
		rec, err := record(sc)
		if err != nil {
			return nil, err
		}
		return timeDecoder(sc, "internal/arena/script.mjs", rec)
	}}
}

// ColyseusDecoder is [Script] for the decoder of @colyseus/schema, with quantised positions or else float32.
func ColyseusDecoder(s Setting, quantised bool) harness.Benchmark {
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		if err := harness.NeedNode(colyseusDir, "@colyseus/schema"); err != nil {
			return nil, err
		}
		sc := planFor(r, s).script()
		return timeDecoder(sc, colyseusDir+"/decoder.js", struct {
			*script
			Quantised bool
		}{sc, quantised})
	}}
}

// timeDecoder runs a program that ends in decoding.mjs, and checks what its client holds.
func timeDecoder(sc *script, program string, input any) (harness.Result, error) {
	encoded, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("node", program)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(encoded), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var out struct {
		Micros, Moves float64
		Held          []object
	}
	if err := json.Unmarshal(output, &out); err != nil {
		return nil, err
	}
	return harness.Result{work.CPU: 1000 * out.Micros / out.Moves, work.Delivered: 100 * out.Moves / sc.moves(1, 1)}, sc.check(atEnd, 0, out.Held, false)
}

// A recording holds the calls that a client was sent, before the measured ticks and in them.
type recording struct{ WarmUp, Measured []recordedCall }

type recordedCall struct {
	Name string
	Args []byte
}

// record plays the script over loopback, to an observer that asks for what a browser is sent.
func record(sc *script) (rec *recording, err error) {
	serverRPC, clientRPC := rpc3.New(rpc3.Config{Polled: true}), rpc3.New(rpc3.Config{Polled: true})
	world, serverErr := replica.NewServer(serverRPC, replica.Config{})
	observer, clientErr := replica.NewObserver(clientRPC, replica.Config{})
	if err := errors.Join(serverErr, clientErr); err != nil {
		return nil, err
	}
	err = replica.Register[unit](world, "Unit")
	units := make([]*unit, len(sc.Objects))
	for i, o := range sc.Objects {
		units[i] = &unit{X: o.X, Y: o.Y, Yaw: o.Yaw, HP: o.HP, Name: o.Name}
		_, spawnErr := world.Spawn(units[i])
		err = errors.Join(err, spawnErr)
	}
	if err != nil {
		return nil, err
	}

	rec = &recording{}
	calls := &rec.WarmUp
	askForGuide(clientRPC)
	clientRPC.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		args, argsErr := call.Args()
		encoded, err := codec.Marshal(args)
		*calls = append(*calls, recordedCall{call.Name, encoded})
		return errors.Join(argsErr, err, next(ctx))
	})
	server, err := peer.Listen("127.0.0.1:0", serverRPC, peer.Config{})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	client, err := peer.Client(clientRPC, peer.Config{})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	_, err = client.Dial(context.Background(), server.DialAddr())

	step := func() {
		serverRPC.Poll()
		err = errors.Join(err, world.Tick())
		time.Sleep(period)
		clientRPC.Poll()
		err = errors.Join(err, observer.Tick())
	}
	for steps := 0; !observer.Local().Synced() && steps < 300 && err == nil; steps++ {
		step()
	}
	for i, t := range sc.Ticks {
		if i == sc.WarmUp {
			calls = &rec.Measured
		}
		for j, to := range t.Moves {
			units[sc.Movers[j]].move(to)
		}
		for _, w := range t.Wounds {
			units[w.Object].HP = w.HP
		}
		step()
	}
	for range 10 { // for what a busy machine has held back
		step()
	}
	return rec, err
}

// askForGuide replaces the hello of the RPC's world by that of a client with no types.
func askForGuide(rpc *rpc3.RPC) {
	asked := false
	rpc.InterceptOutgoing(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		if call.Name != "replica.hello" || asked {
			return next(ctx)
		}
		asked = true
		return rpc.To(call.Conn).Call(call.Name, map[string]bool{"learns": true})
	})
}
