//go:build js

// Command wasm is the Go client as a page runs it. It plays the scenario that its stage names, and posts the verdict.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall/js"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

// A stage is the test's server, and the client's way to it.
type stage struct {
	Scenario  string
	Carrier   peer.Carrier
	Addresses map[peer.Carrier]string

	ctx    context.Context
	calls  *rpc3.RPC
	client *peer.Peer
}

func main() {
	verdict := "ok"
	defer func() {
		if failure := recover(); failure != nil {
			verdict = fmt.Sprint(failure)
		}
		request(http.MethodPost, "/verdict", verdict)
	}()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	s := &stage{ctx: ctx, calls: rpc3.New(rpc3.Config{})}
	check(json.Unmarshal(request(http.MethodGet, "/setting", ""), s))
	s.calls.MustRegister("Greet", func(string) {})
	s.calls.MustRegister("Double", func(n int) int { return 2 * n })
	s.client = must(peer.Client(s.calls, peer.Config{Version: "v1"}))
	scenarios[s.Scenario](s)
	check(s.client.Close())
}

func request(method, path, body string) []byte {
	origin := js.Global().Get("location").Get("origin").String()
	response := must(http.DefaultClient.Do(must(http.NewRequestWithContext(context.Background(), method, origin+path, strings.NewReader(body)))))
	defer response.Body.Close()
	return must(io.ReadAll(response.Body))
}

// order changes the network or the server.
func order(name string) { request(http.MethodPost, "/order/"+name, "") }

func (s *stage) dial(opts ...peer.DialOption) (*peer.Conn, error) {
	return web.Dial(s.ctx, s.client, s.Addresses[s.Carrier], opts...)
}

func (s *stage) connect(opts ...peer.DialOption) *peer.Conn {
	conn := must(s.dial(opts...))
	expect(conn.Carrier() == s.Carrier, "the carrier is %s", conn.Carrier())
	return conn
}

// A scenario fails by a panic.

func expect(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

func check(err error) { expect(err == nil, "%v", err) }

func must[T any](v T, err error) T {
	check(err)
	return v
}
