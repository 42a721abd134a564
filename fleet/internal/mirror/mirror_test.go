package mirror

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/peer"
)

var (
	open   = record.Server{Carriers: []peer.Carrier{peer.UDP}, Kinds: []string{"match"}}
	search = roomhook.Search{Request: roomhook.Request{Kind: "match"}, Carrier: peer.UDP, Claims: []uint64{42}}
)

func TestAPlanRanksServers(t *testing.T) {
	var m Mirror
	for _, id := range []string{"a", "b", "c"} {
		m.PutServer(id, open, time.Now())
	}
	m.PutServer("d", record.Server{Carriers: open.Carriers, Draining: true}, time.Now())
	m.PutRoom("a", "1", record.Room{Kind: "match", Clients: 4, MaxClients: 4, Claims: []uint64{42}})
	m.PutRoom("a", "2", record.Room{Kind: "match", Clients: 1, MaxClients: 4})
	m.PutRoom("b", "3", record.Room{Kind: "match", Clients: 3, MaxClients: 4})
	m.PutRoom("c", "4", record.Room{Kind: "match", Clients: 4, MaxClients: 4})
	m.PutRoom("d", "5", record.Room{Kind: "match"})
	assert.Equal(t, Plan{Holding: []string{"a"}, Vacant: []string{"b", "a"}, Draining: []string{"d"}, Creating: []string{"b", "c", "a"}, Full: true},
		m.Plan("c", "", &search))

	m.Suspect("b")
	m.RemoveRoom("a", "1")
	m.RemoveServer("c")
	assert.Equal(t, Plan{Vacant: []string{"a"}, Draining: []string{"d"}, Creating: []string{"a"}}, m.Plan("c", "", &search))
	assert.Empty(t, m.servers["a"].claims)
}

func TestASilentServerIsHiddenAndThenForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mirror
		listed := func() int { return len(m.List("", "", "", "", nil, 10)) }
		m.PutRoom("a", "1", record.Room{Kind: "match"})
		assert.Zero(t, listed(), "its server has not been heard from")
		m.PutServer("a", open, time.Now())
		assert.Equal(t, 1, listed())
		time.Sleep(Timeout)
		m.Sweep()
		assert.Zero(t, listed())
		assert.Zero(t, m.Plan("", "", &search))
		m.PutServer("a", open, time.Now())
		assert.Equal(t, 1, listed())
		time.Sleep(Memory + time.Second)
		m.Sweep()
		assert.Empty(t, m.servers)
	})
}

// After a long outage, a server writes all its rooms again, and only then its heartbeat.
func TestAServerThatIsWritingItsRoomsIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mirror
		m.PutServer("a", open, time.Now())
		time.Sleep(2 * Memory)
		m.PutRoom("a", "1", record.Room{Kind: "match"})
		m.Sweep()
		m.PutRoom("a", "2", record.Room{Kind: "match"})
		m.PutServer("a", open, time.Now())
		assert.Equal(t, 2, m.Servers()[0].Rooms)
	})
}

func TestAMirrorIsNotCompleteInAnOutageOrJustAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mirror
		load := func() {
			var fresh Mirror
			fresh.PutServer("self", open, time.Now())
			m.Replace(&fresh)
		}
		load()
		assert.True(t, m.Complete("self"))
		time.Sleep(Timeout - time.Second)
		assert.False(t, m.Complete("self"))
		load()
		assert.False(t, m.Complete("self"))
		time.Sleep(Timeout + time.Millisecond)
		m.PutServer("self", open, time.Now())
		assert.True(t, m.Complete("self"))
	})
}

// fullRoom has eight players, each with an identity and a token.
func fullRoom(i int) record.Room {
	room := record.Room{Kind: "match", Labels: map[string]string{"map": fmt.Sprint(i % 7)}, Clients: 8 - i%3, MaxClients: 8, Order: uint64(i)}
	for claim := range 16 {
		room.Claims = append(room.Claims, uint64(1<<62+16*i+claim))
	}
	return room
}

func filled(servers, rooms int) *Mirror {
	m := new(Mirror)
	for i := range rooms {
		m.PutServer(fmt.Sprint(i%servers), open, time.Now().Add(time.Hour))
		m.PutRoom(fmt.Sprint(i%servers), fmt.Sprintf("%024d", i), fullRoom(i))
	}
	return m
}

func BenchmarkPlan(b *testing.B) {
	for _, size := range [][2]int{{3, 1000}, {3, 10_000}, {100, 12_500}} {
		b.Run(fmt.Sprintf("servers=%d/rooms=%d", size[0], size[1]), func(b *testing.B) {
			m, labelled := filled(size[0], size[1]), search
			labelled.Labels = map[string]string{"map": "3"}
			for b.Loop() {
				if len(m.Plan("0", "", &labelled).Vacant) == 0 {
					b.Fatal("no room was found")
				}
			}
		})
	}
}

// BenchmarkChange reads a room's record into a mirror of 100,000 players, and reports that mirror's size.
func BenchmarkChange(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	m := filled(100, 12_500)
	size := heap() - before
	data, err := record.Encode(fullRoom(0))
	require.NoError(b, err)
	id := fmt.Sprintf("%024d", 0)
	for b.Loop() {
		room, err := record.Parse[record.Room](data)
		if err != nil {
			b.Fatal(err)
		}
		m.PutRoom("0", id, room)
	}
	b.ReportMetric(size/1e6, "MB/mirror")
	b.ReportMetric(float64(len(data)), "B/record")
}
