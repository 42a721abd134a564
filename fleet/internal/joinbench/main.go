// Joinbench measures joins in a fleet of three game servers on a NATS cluster of three, all processes on loopback.
//
// Each client is connected to one server. It joins a room by kind and label, leaves it, and at once joins
// another. The label is random, so two joins in three are sent on to another server, with a new handshake.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/farcall/farcall/fleet/internal/testbed"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const (
	servers       = 3
	mapsPerServer = 32
)

var (
	roomCounts = flag.String("rooms", "1000,10000", "how many rooms are listed, in each run")
	crowd      = flag.Int("clients", 24, "clients that join at once, after a run with one")
	duration   = flag.Duration("duration", 4*time.Second, "of each row")
)

func main() {
	testbed.Main()
	flag.Parse()
	fmt.Println("| rooms | clients | joins/s | sent on | here, p50 / p99 | sent on, p50 / p99 | CPU a join: servers / NATS / clients |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for count := range strings.SplitSeq(*roomCounts, ",") {
		rooms, err := strconv.Atoi(count)
		if err != nil || rooms < servers*mapsPerServer {
			log.Fatalf("-rooms has %q; want numbers from %d up", count, servers*mapsPerServer)
		}
		if err := run(rooms); err != nil {
			log.Fatal(err)
		}
	}
}

type bench struct {
	rooms        int
	nodes, games []*testbed.Process
	idle         usage // in a second
}

func run(rooms int) error {
	dir, err := os.MkdirTemp("", "joinbench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	cluster, err := testbed.StartCluster(dir)
	if err != nil {
		return err
	}
	defer cluster.Close()
	b := bench{rooms: rooms, nodes: cluster.Nodes}
	for i := range servers {
		game, err := testbed.StartGame(testbed.GameConfig{
			URL: cluster.URL(), Seats: 8, Rate: 1, Rooms: (rooms + i) / servers, Maps: mapsPerServer, Name: strconv.Itoa(i),
		})
		if err != nil {
			return err
		}
		defer game.Kill()
		b.games = append(b.games, game)
	}
	time.Sleep(time.Second) // for the collectors to finish with the start
	if b.idle, err = b.measure(func() { time.Sleep(time.Second) }); err != nil {
		return err
	}
	return errors.Join(b.row(1), b.row(*crowd))
}

// A usage is the processor time of the servers, of NATS, and of the clients.
type usage [3]time.Duration

func (b *bench) used() (u usage, err error) {
	for i, processes := range [][]*testbed.Process{b.games, b.nodes} {
		for _, p := range processes {
			cpu, err := p.CPU()
			if err != nil {
				return u, err
			}
			u[i] += cpu
		}
	}
	u[2] = testbed.CPU()
	return u, nil
}

func (b *bench) measure(work func()) (usage, error) {
	before, errBefore := b.used()
	work()
	after, errAfter := b.used()
	for i := range after {
		after[i] -= before[i]
	}
	return after, errors.Join(errBefore, errAfter)
}

// A client keeps the times of its joins.
type client struct {
	conn         *peer.Conn
	here, sentOn []time.Duration
	err          error
}

func (c *client) joinUntil(end time.Time) {
	game := rpc3.New(rpc3.Config{})
	for time.Now().Before(end) {
		q := room.Query{Kind: "match", Labels: map[string]string{"map": fmt.Sprintf("%d-%d", rand.IntN(servers), rand.IntN(mapsPerServer))}}
		began := time.Now()
		inside, err := room.Join(context.Background(), c.conn, game, q)
		if err != nil {
			c.err = err
			return
		}
		if took := time.Since(began); inside.String() == c.conn.String() {
			c.here = append(c.here, took)
		} else {
			c.sentOn = append(c.sentOn, took)
		}
		_ = inside.Close() // which cannot fail
	}
}

func (b *bench) row(count int) error {
	clients := make([]client, count)
	for i := range clients {
		p, err := peer.Client(rpc3.New(rpc3.Config{}), peer.Config{})
		if err != nil {
			return err
		}
		defer p.Close()
		if clients[i].conn, err = p.Dial(context.Background(), b.games[i%servers].Addr); err != nil {
			return err
		}
	}
	began := time.Now()
	cpu, err := b.measure(func() {
		var joining sync.WaitGroup
		for i := range clients {
			joining.Go(func() { clients[i].joinUntil(began.Add(*duration)) })
		}
		joining.Wait()
	})
	seconds := time.Since(began).Seconds()
	var here, sentOn []time.Duration
	for _, c := range clients {
		here, sentOn, err = append(here, c.here...), append(sentOn, c.sentOn...), errors.Join(err, c.err)
	}
	if err != nil || len(here) == 0 || len(sentOn) == 0 {
		return fmt.Errorf("%d joins here and %d sent on: %w", len(here), len(sentOn), cmp.Or(err, errors.New("too few")))
	}
	joins := float64(len(here) + len(sentOn))
	perJoin := func(i int) float64 { return 1000 * (cpu[i].Seconds() - seconds*b.idle[i].Seconds()) / joins }
	fmt.Printf("| %d | %d | %.0f | %.0f%% | %s | %s | %.2f / %.2f / %.2f ms |\n", b.rooms, count, joins/seconds,
		100*float64(len(sentOn))/joins, percentiles(here), percentiles(sentOn), perJoin(0), perJoin(1), perJoin(2))
	return nil
}

func percentiles(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprintf("%.2f / %.1f ms", 1000*times[len(times)/2].Seconds(), 1000*times[len(times)*99/100].Seconds())
}
