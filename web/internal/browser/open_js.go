package browser

import (
	"context"
	"fmt"
	"net/netip"
	"syscall/js"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/web/internal/link"
)

// OpenSocket opens a WebSocket. A page cannot learn the server's IP address, so the pipe's is zero.
func OpenSocket(ctx context.Context, url string) (link.Pipe, error) {
	socket, err := construct("WebSocket", url)
	if err != nil {
		return nil, err
	}
	p := newPipe(socket, netip.AddrPortFrom(netip.IPv4Unspecified(), 0))
	p.reliable = p.adopt(socket)
	p.unreliable = socket
	if err := p.await(ctx, 1); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// OpenChannels opens data channels to a gateway whose certificate has the hash.
func OpenChannels(ctx context.Context, at netip.AddrPort, hash []byte) (link.Pipe, error) {
	connection, err := construct("RTCPeerConnection")
	if err != nil {
		return nil, err
	}
	p := newPipe(connection, at)
	p.reliable = p.adopt(connection.Call("createDataChannel", "", object{"negotiated": true, "id": 0, "ordered": false}))
	p.unreliable = p.adopt(connection.Call("createDataChannel", "", object{"negotiated": true, "id": 1, "ordered": false, "maxRetransmits": 0}))
	p.listen(connection, "connectionstatechange", func(js.Value) {
		if connection.Get("connectionState").String() != "failed" {
			return
		}
		if ice := connection.Get("iceConnectionState").String(); ice == "connected" || ice == "completed" {
			p.end(carrier.ErrReset, ErrHandshake)
		} else {
			p.end(carrier.ErrSilent, ErrFailed)
		}
	})
	err = negotiate(ctx, connection, at, hash)
	if err == nil {
		err = p.await(ctx, 2)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// An object becomes a JavaScript object.
type object = map[string]any

func negotiate(ctx context.Context, connection js.Value, at netip.AddrPort, hash []byte) error {
	if err := settle(ctx, connection.Call("setLocalDescription")); err != nil {
		return err
	}
	answer, err := Answer(connection.Get("localDescription").Get("sdp").String(), at, hash)
	if err != nil {
		return err
	}
	return settle(ctx, connection.Call("setRemoteDescription", object{"type": "answer", "sdp": answer}))
}

func construct(class string, args ...any) (instance js.Value, err error) {
	constructor := js.Global().Get(class)
	if constructor.Type() != js.TypeFunction {
		return instance, fmt.Errorf("this JavaScript environment has no %s", class)
	}
	err = try(func() { instance = constructor.New(args...) })
	return instance, err
}

// settle waits for a promise.
func settle(ctx context.Context, promise js.Value) error {
	done := make(chan error, 1)
	var settled js.Func
	settled = js.FuncOf(func(_ js.Value, args []js.Value) any {
		defer settled.Release()
		if outcome := args[0].Index(0); outcome.Get("status").String() == "rejected" {
			done <- js.Error{Value: outcome.Get("reason")}
		}
		close(done)
		return nil
	})
	js.Global().Get("Promise").Call("allSettled", []any{promise}).Call("then", settled)
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
