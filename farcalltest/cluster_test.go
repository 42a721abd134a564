package farcalltest_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestClientsAreConnectedInEitherTime(t *testing.T) {
	test := func(t *testing.T) {
		c := farcalltest.New(t, 2, farcalltest.Config{})
		c.Server.RPC.MustRegister("Who", func(from *rpc3.Caller) uint64 { return from.Conn().ID() })
		c.AddClient(farcalltest.MachineConfig{})
		require.Len(t, c.Clients, 3)
		for _, client := range c.Clients {
			id, err := rpc3.Invoke[uint64](t.Context(), client.RPC.To(client.Conn), "Who")
			require.NoError(t, err)
			assert.Equal(t, client.ServerConn.ID(), id)
		}
	}
	t.Run("real", test)
	t.Run("virtual", func(t *testing.T) { synctest.Test(t, test) })
}

func TestSetupPrecedesConnectingAndAwaitPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		greetings := 0
		c := farcalltest.New(t, 2, farcalltest.Config{
			Link: netsim.Link{Delay: 20 * time.Millisecond},
			Server: farcalltest.MachineConfig{
				Peer: peer.Config{Admit: peer.Password("sesame")},
				Setup: func(r *rpc3.RPC) {
					r.OnConnect(func(conn *peer.Conn) { assert.NoError(t, r.To(conn).Call("Hello")) })
				},
			},
			Client: farcalltest.MachineConfig{
				RPC:   rpc3.Config{Polled: true},
				Dial:  []peer.DialOption{peer.Credentials("sesame")},
				Setup: func(r *rpc3.RPC) { r.MustRegister("Hello", func() { greetings++ }) },
			},
		})
		c.Await(func() bool { return greetings == 2 })

		c.Network.Partition(c.Clients[0].Host(), c.Server.Host())
		c.Run(11 * time.Second)
		assert.Equal(t, []*peer.Conn{c.Clients[1].ServerConn}, c.Server.RPC.Conns())
	})
}

// fatalRecorder keeps a fatal message instead of failing the test.
type fatalRecorder struct {
	testing.TB
	message string
}

func (r *fatalRecorder) Fatalf(format string, args ...any) {
	r.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestFailuresEndTheTest(t *testing.T) {
	for want, fail := range map[string]func(testing.TB){
		"bad credentials": func(t testing.TB) {
			farcalltest.New(t, 1, farcalltest.Config{Server: farcalltest.MachineConfig{Peer: peer.Config{Admit: peer.Password("x")}}})
		},
		"Config.MaxConns": func(t testing.TB) {
			farcalltest.New(t, 1, farcalltest.Config{Client: farcalltest.MachineConfig{Peer: peer.Config{MaxConns: -1}}})
		},
		"still waiting": func(t testing.TB) {
			farcalltest.New(t, 0, farcalltest.Config{}).Await(func() bool { return false })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, done := &fatalRecorder{TB: t}, make(chan struct{})
			go func() {
				defer close(done)
				fail(r)
			}()
			<-done
			assert.Contains(t, r.message, want)
		})
	}
}
