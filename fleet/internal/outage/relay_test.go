package outage

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// A relay stands between one game server and the NATS nodes. While it is cut it
// swallows all, as a broken network does: neither end is told.
type relay struct {
	url string
	cut atomic.Bool
}

func newRelay(t *testing.T, clusterURL string) *relay {
	r := new(relay)
	var urls []string
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for node := range strings.SplitSeq(clusterURL, ",") {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		urls = append(urls, "nats://"+listener.Addr().String())
		running.Go(func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				far, err := net.Dial("tcp", strings.TrimPrefix(node, "nats://"))
				if err != nil {
					_ = near.Close()
					continue
				}
				var broken atomic.Bool
				running.Go(func() { r.copy(near, far, &broken) })
				running.Go(func() { r.copy(far, near, &broken) })
			}
		})
	}
	r.url = strings.Join(urls, ",")
	return r
}

// copy carries nothing more on a connection that has lost some of its bytes.
func (r *relay) copy(to, from net.Conn, broken *atomic.Bool) {
	defer from.Close()
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		if r.cut.Load() {
			broken.Store(true)
		}
		if !broken.Load() {
			_, _ = to.Write(buffer[:n]) // the other direction finds out
		}
	}
	if !broken.Load() {
		_ = to.Close()
	}
}
