package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAScrapeShowsConnectionsCallsAndReplication(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, listener) }()

	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
		require.NoError(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		for _, series := range []string{
			`farcall_connection_open\{.*\} 1$`,
			`farcall_connection_io_bytes_total\{.*"transmit".*\} [1-9]`,
			`farcall_connection_rtt_seconds\{farcall_percentile="99".*\} \d`,
			`rpc_server_call_duration_seconds_count\{.*rpc_method="Kick".*\} [1-9]`,
			`farcall_replica_nodes\{.*\} 1$`,
			`farcall_replica_sent_bytes_total\{farcall_replica_field="X",farcall_replica_type="Ball".*\} [1-9]`,
		} {
			assert.Regexp(t, "(?m)^"+series, string(page))
		}
	}, 20*time.Second, 100*time.Millisecond)

	stop()
	assert.NoError(t, <-ended)
}
