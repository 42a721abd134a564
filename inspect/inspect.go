// Package inspect serves a web page that shows the inside of a running program.
package inspect

import (
	"net/http"

	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// Handler returns the inspector of r and of w, which may be nil.
func Handler(r *rpc3.RPC, w *replica.World) http.Handler {
	return http.NotFoundHandler()
}
