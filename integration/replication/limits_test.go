package replication

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/internal/logtest"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
)

var long = flag.Bool("long", false, "also run the tests that take many seconds")

func needLong(t *testing.T) {
	if !*long {
		t.Skip("needs -long")
	}
}

// lowLimits are ways in which one end may take less than the other sends.
var lowLimits = map[string]func(*farcalltest.MachineConfig){
	"MaxSize":        func(m *farcalltest.MachineConfig) { m.RPC.Limits.MaxSize = 8 << 10 },
	"tiny MaxSize":   func(m *farcalltest.MachineConfig) { m.RPC.Limits.MaxSize = 512 },
	"MaxDecoded":     func(m *farcalltest.MachineConfig) { m.RPC.Limits.MaxDecoded = 8 << 10 },
	"MaxDepth":       func(m *farcalltest.MachineConfig) { m.RPC.Limits.MaxDepth = 2 },
	"MaxMessageSize": func(m *farcalltest.MachineConfig) { m.Peer.MaxMessageSize = 8 << 10 },
}

// withLowLimits runs the test with each low limit at each end. The client has had time to join.
func withLowLimits(t *testing.T, s setup, test func(*testing.T, *game, *logtest.Buffer)) {
	for limit, lower := range lowLimits {
		for _, end := range []string{"server", "client"} {
			s := s
			lower(map[string]*farcalltest.MachineConfig{"server": &s.Server, "client": &s.Client}[end])
			log := s.keepLog()
			t.Run(limit+" on the "+end, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					g := s.connect(t)
					g.Run(time.Second)
					test(t, g, log)
				})
			})
		}
	}
}

// requireRightOrRefused requires that the client holds the world, or has been disconnected with a reason.
func (g *game) requireRightOrRefused() {
	g.t.Helper()
	g.Run(2 * time.Second)
	if cause := g.closeCause(0); cause != nil {
		require.NotErrorIs(g.t, cause, peer.ErrTimeout)
		require.ErrorContains(g.t, cause, "replica", "the cause should say what went wrong")
		return
	}
	require.True(g.t, g.Clients[0].Local().Synced(), "the client has neither joined nor been refused")
	differences, err := replica.Compare(g.Server, g.Clients[0])
	require.NoError(g.t, err)
	if len(differences) > 0 {
		g.t.Fatalf("the client is still connected, and %d fields differ, such as %.200v", len(differences), differences[0].String())
	}
}

func loadSigns(count int) func(*replica.World) error {
	return func(w *replica.World) error {
		return errors.Join(registerSign(w), w.Load(func() (err error) {
			for range count {
				_, spawnErr := w.Spawn(&sign{})
				err = errors.Join(err, spawnErr)
			}
			return err
		}))
	}
}

func TestALowLimitNeverLeavesAClientWaitingToJoin(t *testing.T) {
	withLowLimits(t, setup{clients: 1, prepare: loadSigns(1500)}, func(t *testing.T, g *game, _ *logtest.Buffer) {
		g.requireRightOrRefused()
	})
}

func TestALowLimitNeverLetsAClientDiverge(t *testing.T) {
	for _, length := range []int{700, 2000} { // one that fits a packet, and one that does not
		t.Run(fmt.Sprint(length, " bytes each"), func(t *testing.T) {
			withLowLimits(t, setup{clients: 1, prepare: loadSigns(10)}, func(t *testing.T, g *game, _ *logtest.Buffer) {
				for _, text := range []string{"short", strings.Repeat("x", length)} {
					for s := range replica.All[sign](g.Server) {
						s.Text = text
					}
					g.Run(200 * time.Millisecond)
				}
				g.spawn(&sign{}) // what follows a message that was dropped must not vouch for it
				g.requireRightOrRefused()
			})
		})
	}
}

func TestALowLimitNeverLosesAReliableCallUnnoticed(t *testing.T) {
	withLowLimits(t, setup{clients: 1, prepare: registerSign}, func(t *testing.T, g *game, log *logtest.Buffer) {
		if g.closeCause(0) != nil {
			g.requireRightOrRefused()
			return
		}
		g.spawn(&sign{}, replica.OwnedBy(g.player(0)))
		g.requireRightOrRefused()
		call := func(name string, from, to *replica.World) {
			if g.closeCause(0) != nil {
				return
			}
			receiver, logged := only[sign](t, to), log.String()
			receiver.posted = nil
			err := from.Call(only[sign](t, from), name, make([]byte, 20<<10))
			g.Run(time.Second)
			ranOrNoticed := len(receiver.posted) == 1 || err != nil || log.String() != logged || g.closeCause(0) != nil
			assert.True(t, ranOrNoticed, name)
		}
		call("Show", g.Server, g.Clients[0])
		call("Submit", g.Clients[0], g.Server)
		g.requireRightOrRefused()
	})
}

func TestALevelOfHalfAMillionNodesCanBeJoined(t *testing.T) {
	needLong(t)
	setup{clients: 1, prepare: loadSigns(500_000)}.play(t, func(t *testing.T, g *game) {
		assert.Equal(t, 500_000, g.Clients[0].Stats().Nodes)
	})
}

// burst makes so many MiB of reliable calls on a new sign, in one tick. It returns the client's sign.
func (g *game) burst(mebibytes int) (sent [][]byte, copied *sign) {
	s := &sign{}
	g.spawn(s)
	g.Settle()
	for i := range 4 * mebibytes {
		require.NoError(g.t, g.Server.Call(s, "Show", bytes.Repeat([]byte{byte(i)}, 256<<10)))
	}
	return s.posted, only[sign](g.t, g.Clients[0])
}

func TestAlmost32MiBOfReliableCallsMayWait(t *testing.T) {
	needLong(t)
	for name, sendQueue := range map[string]int{"the default SendQueue": 0, "a small SendQueue": 1 << 20} {
		s := setup{clients: 1, prepare: registerSign}
		s.Server.Peer.SendQueue = sendQueue
		s.playCase(t, name, func(t *testing.T, g *game) {
			sent, copied := g.burst(31)
			g.Settle()
			assert.True(t, slices.EqualFunc(sent, copied.posted, bytes.Equal), "%d of %d calls came", len(copied.posted), len(sent))
		})
	}
}

func TestAClientForWhichMoreThan32MiBWaitIsDisconnected(t *testing.T) {
	s := setup{clients: 1, prepare: registerSign}
	s.Server.Peer.SendQueue = 1 << 20
	s.keepLog()
	s.play(t, func(t *testing.T, g *game) {
		g.burst(36)
		g.Run(15 * time.Second)
		assert.ErrorContains(t, g.closeCause(0), "replica")
	})
}

func TestALimitThatLeavesAnUpdateNoRoomSendsValuesInBatches(t *testing.T) {
	s := setup{clients: 1, prepare: func(w *replica.World) error { return replica.Register[canvas](w, "C") }}
	s.Server.RPC.Limits.MaxSize = 128
	s.play(t, func(_ *testing.T, g *game) {
		c := &canvas{}
		g.spawn(c)
		g.Settle()
		c.Pixels = []byte{1}
		g.Settle()
	})
}
