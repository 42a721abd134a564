package inspect

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/rpc3"
)

func TestCallsAreCountedAndTimedInBothDirections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := farcalltest.New(t, 1, farcalltest.Config{Link: netsim.Link{Delay: 20 * time.Millisecond}})
		c.Server.RPC.MustRegister("Nap", func(ms int) error {
			if time.Sleep(time.Duration(ms) * time.Millisecond); ms > 10 {
				return errors.New("overslept")
			}
			return nil
		})
		server, client := Handler(c.Server.RPC, nil), Handler(c.Clients[0].RPC, nil)
		get(server, "view=calls")
		get(client, "view=calls")
		for _, ms := range []int{10, 10, 10, 100} {
			_, err := rpc3.Invoke[struct{}](t.Context(), c.Clients[0].RPC.All(), "Nap", ms)
			require.Equal(t, ms > 10, err != nil, "the outcome passes through")
		}
		time.Sleep(sampleEvery)

		in := decode[callsView](t, get(server, "view=calls&function=Nap+in"))
		assert.Equal(t, callCounts{Calls: 4, Errors: 1, Bytes: 8}, in.Selected.callCounts)
		assert.InEpsilon(t, 0.01, float64(in.Selected.Median), 0.1)
		assert.InEpsilon(t, 0.1, float64(in.Selected.P99), 0.001)
		assert.Contains(t, in.Selected.LastError, "overslept")
		assert.Equal(t, "func(int)", in.Selected.Signature)
		assert.Equal(t, history[callTotalPoint]{{In: 4, InErrors: 1}}, in.History)

		out := decode[callsView](t, get(client, "view=calls&function=Nap+out"))
		assert.InEpsilon(t, 0.05, float64(out.Selected.Median), 0.1)
		assert.Equal(t, history[callTotalPoint]{{Out: 4, OutErrors: 1}}, out.History)
	})
}

func TestMadeUpNamesShareARow(t *testing.T) {
	r := rpc3.New(rpc3.Config{})
	h := Handler(r, nil)
	get(h, "view=calls")
	for i := range maxFunctions + 500 {
		require.NoError(t, r.Call(fmt.Sprint("F", i)))
	}
	view := decode[callsView](t, get(h, "view=calls&sort=-calls"))
	assert.Equal(t, maxFunctions+1, view.Total)
	assert.Equal(t, otherFunctions, view.Rows[0].Name)
	assert.EqualValues(t, 500, view.Rows[0].Calls)
}

func BenchmarkCall(b *testing.B) {
	for _, watched := range []bool{false, true} {
		b.Run(fmt.Sprint("watched=", watched), func(b *testing.B) {
			r := rpc3.New(rpc3.Config{})
			r.MustRegister("Nothing", func() {})
			if watched {
				defer startWatch(r, nil).stop()
			}
			b.ReportAllocs()
			for b.Loop() {
				if err := r.Local().Call("Nothing"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
