// Package health answers whether a server is fit to take calls: over Farcall, for
// "farcall health", and over HTTP, for a Kubernetes probe or a load balancer.
//
//	probe, err := health.Register(rpc, server, db.PingContext)
//	http.Handle("/healthz", probe)
package health

import (
	"context"
	"fmt"
	"net/http"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// Function is the name that [Register] registers. It takes no arguments, and fails if the server is not healthy.
const Function = "farcall.Health"

// Register adds [Function] to rpc. The server is healthy until it begins to shut
// down or loses its socket, as long as check returns nil. check may be nil. The
// text of its error is shown to whoever asks. opts are as for [rpc3.RPC.Register].
//
// The handler that Register returns answers any HTTP request with 200 or 503. It
// makes a local call of Function, so a polled RPC that is not being polled gives no 200.
func Register(rpc *rpc3.RPC, server *peer.Peer, check func(context.Context) error, opts ...rpc3.Option) (http.Handler, error) {
	if rpc == nil || server == nil {
		return nil, errors.New("health: the RPC or the peer is nil")
	}
	err := rpc.Register(Function, func(ctx context.Context) error {
		switch {
		case isStopping(server):
			return fmt.Errorf("%w: shutting down", errors.Busy)
		case check == nil:
			return nil
		}
		return check(ctx)
	}, opts...)
	if err != nil {
		return nil, fmt.Errorf("health: %w", err)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if err := Check(r.Context(), rpc.Local()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "healthy") // the prober may have gone
	}), nil
}

// Check returns nil if the target's one recipient is healthy.
func Check(ctx context.Context, t rpc3.Target) error {
	_, err := rpc3.Invoke[struct{}](ctx, t, Function)
	return err
}

func isStopping(server *peer.Peer) bool {
	select {
	case <-transport.PeerOf(server).Stopping():
		return true
	default:
		return false
	}
}
