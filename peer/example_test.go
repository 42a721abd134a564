package peer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func Example() {
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Add", func(a, b int) int { return a + b })
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	calls := rpc3.New(rpc3.Config{})
	client, err := peer.Client(calls, peer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	ctx := context.Background()
	conn, err := client.Dial(ctx, server.DialAddr())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rpc3.Invoke[int](ctx, calls.To(conn), "Add", 1, 2))
	// Output: 3 <nil>
}

// In the examples that follow, must stands for checking the error.

func ExampleAdmitFunc() {
	players := map[string]string{"token-1": "ada"}
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("WhoAmI", func(c *rpc3.Caller) any { return c.Conn().Identity() })
	server := must(peer.Listen("127.0.0.1:0", rpc, peer.Config{
		Admit: func(_ context.Context, a peer.Applicant) (any, error) {
			if name, ok := players[a.Credentials]; ok {
				return name, nil
			}
			return nil, errors.New("unknown token")
		},
	}))
	defer server.Close()

	calls := rpc3.New(rpc3.Config{})
	client := must(peer.Client(calls, peer.Config{}))
	defer client.Close()
	ctx, addr := context.Background(), server.DialAddr()

	_, err := client.Dial(ctx, addr, peer.Credentials("guess"))
	if refusal, ok := errors.AsType[*peer.CloseError](err); ok {
		fmt.Println(errors.Is(err, peer.ErrBadCredentials), refusal.Reason)
	}
	conn := must(client.Dial(ctx, addr, peer.Credentials("token-1")))
	fmt.Println(must(rpc3.Invoke[string](ctx, calls.To(conn), "WhoAmI")))
	// Output:
	// true unknown token
	// ada
}

func ExampleConn_CloseWithReason() {
	rpc := rpc3.New(rpc3.Config{})
	rpc.OnConnect(func(c *peer.Conn) { _ = c.CloseWithReason("the match is over") })
	server := must(peer.Listen("127.0.0.1:0", rpc, peer.Config{}))
	defer server.Close()
	client := must(peer.Client(rpc3.New(rpc3.Config{}), peer.Config{}))
	defer client.Close()

	conn := must(client.Dial(context.Background(), server.DialAddr()))
	<-conn.Context().Done()
	fmt.Println(context.Cause(conn.Context()))
	// Output: closed by the other end: "the match is over"
}

func ExampleLoadOrCreateCertificate() {
	dir := must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()

	start := func() (fingerprint string) {
		cert := must(peer.LoadOrCreateCertificate(filepath.Join(dir, "server.pem")))
		server := must(peer.Listen("127.0.0.1:0", rpc3.New(rpc3.Config{}), peer.Config{Certificate: cert}))
		defer server.Close()
		return server.Fingerprint()
	}
	first, second := start(), start()
	fmt.Println("same fingerprint:", first == second)
	// Output: same fingerprint: true
}

func ExamplePeer_Discover() {
	lan := netsim.New(1, netsim.Link{Delay: time.Millisecond})
	server := must(peer.New(must(lan.Listen("10.0.0.1:7777")), rpc3.New(rpc3.Config{}), peer.Config{}))
	defer server.Close()
	if err := server.SetStatus([]byte("Ada's game, 3 of 8")); err != nil {
		log.Fatal(err)
	}

	client := must(peer.New(must(lan.Listen("10.0.0.2:0")), rpc3.New(rpc3.Config{}), peer.Config{}))
	defer client.Close()
	for _, s := range must(client.Discover(context.Background(), "255.255.255.255:7777")) {
		fmt.Printf("%v %q\n", s.Addr, s.Status) // and Dial takes s.String()
	}
	// Output: 10.0.0.1:7777 "Ada's game, 3 of 8"
}
