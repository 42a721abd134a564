package health_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/farcall/farcall/health"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func Example() {
	rpc := rpc3.New(rpc3.Config{})
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	var loaded atomic.Bool
	probe, err := health.Register(rpc, server, func(context.Context) error {
		if !loaded.Load() {
			return errors.New("still loading")
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	// A program would pass probe to http.Handle.
	ask := func() int {
		answer := httptest.NewRecorder()
		probe.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/healthz", nil))
		return answer.Code
	}
	fmt.Println(ask())
	loaded.Store(true)
	fmt.Println(ask())
	// Output:
	// 503
	// 200
}
