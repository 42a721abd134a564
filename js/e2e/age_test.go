package e2e_test

import (
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
)

var age = flag.Duration("age", time.Second, "how long TestAge measures; a figure wants 20s, and an idle machine")

// A clock holds the time of the server's latest tick, in Unix milliseconds.
type clock struct {
	netid.Object
	At float64 `rep:""`
}

var tower = room.Kind{Rate: 60, Open: func(r *room.Room) (func() error, error) {
	world, err := replica.NewServer(r.RPC(), replica.Config{})
	if err != nil {
		return nil, err
	}
	if err := replica.Register[clock](world, "Clock"); err != nil {
		return nil, err
	}
	c := &clock{}
	_, err = world.Spawn(c)
	return func() error {
		c.At = float64(time.Now().UnixMicro()) / 1000
		return world.Tick()
	}, err
}}

// agePage looks at the clock about every 4 ms. It and the server share the machine's time.
const agePage = `<!doctype html><script type="module">
import { connect } from "/farcall/farcall.js";
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const { addresses } = await (await fetch("/setting")).json();
const conn = await connect(addresses.webrtc, { version: "v1" });
conn.register("Greet", () => {});
const world = await (await conn.join({ kind: "tower", create: true })).world();
while (world.all("Clock").length === 0) await sleep(4);
await sleep(2000);
const ages = [];
for (const end = Date.now() + %d; Date.now() < end; await sleep(4)) ages.push(Date.now() - world.all("Clock")[0].At);
ages.sort((a, b) => a - b);
const at = (share) => ages[Math.floor(ages.length * share)].toFixed(0) + " ms";
fetch("/verdict", { method: "POST", body: "median " + at(0.5) + ", p99 " + at(0.99) + ", of " + ages.length + " looks" });
</script>`

// TestAge reports how old a page's state is over WebRTC. It sets no limit, as a busy machine would decide that.
func TestAge(t *testing.T) {
	for _, kind := range []browserKind{chromium, firefox} {
		t.Run(kind.name, func(t *testing.T) {
			b := launch(t, kind)
			s := newStage(t, "", webRTC)
			s.path.spoil(25*time.Millisecond, 0.05)
			s.mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, agePage, age.Milliseconds()) })
			b.open(t, s.origin)
			select {
			case figures := <-s.verdict:
				t.Log(figures)
			case <-time.After(*age + verdictTimeout):
				require.FailNow(t, "the page had no state to look at")
			}
		})
	}
}
