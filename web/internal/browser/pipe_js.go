package browser

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"syscall/js"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/web/internal/link"
)

// maxBuffered is the bytes that may wait in the browser. The link's window normally keeps them far fewer.
const maxBuffered = 256 << 10

// Why a pipe did not open.
var (
	ErrFailed    = errors.New("the browser could not connect, and does not tell a page why")
	ErrHandshake = errors.New("the DTLS handshake failed; the server may have another certificate")
)

var errNotAMessage = errors.New("a message is text, or too long")

// A pipe implements [link.Pipe]. A WebSocket and a data channel look alike to a page, so it serves for both.
type pipe struct {
	owner                js.Value // what to close: the socket, or the peer connection
	reliable, unreliable js.Value
	remote               netip.AddrPort
	unlisten             []func()
	opened               chan struct{} // gets a value for each channel
	failed               chan error

	mu       sync.Mutex // held during the receiver's calls, so that they keep their order
	receiver link.Receiver
	early    [][]byte
	ended    error
	buf      [link.MaxMessage]byte
}

func newPipe(owner js.Value, remote netip.AddrPort) *pipe {
	return &pipe{owner: owner, remote: remote, opened: make(chan struct{}, 2), failed: make(chan error, 1)}
}

// listen has fn hear an event until the pipe closes.
func (p *pipe) listen(target js.Value, event string, fn func(event js.Value)) {
	listener := js.FuncOf(func(_ js.Value, args []js.Value) any {
		fn(args[0])
		return nil
	})
	target.Call("addEventListener", event, listener)
	p.unlisten = append(p.unlisten, func() {
		target.Call("removeEventListener", event, listener)
		listener.Release()
	})
}

// adopt listens to a socket or a data channel, and returns it.
func (p *pipe) adopt(channel js.Value) js.Value {
	channel.Set("binaryType", "arraybuffer")
	opened := sync.OnceFunc(func() { p.opened <- struct{}{} })
	p.listen(channel, "open", func(js.Value) { opened() })
	p.listen(channel, "close", func(js.Value) { p.end(carrier.ErrReset, ErrFailed) })
	p.listen(channel, "message", func(event js.Value) { p.receive(event.Get("data")) })
	return channel
}

// await waits for so many channels to open.
func (p *pipe) await(ctx context.Context, channels int) error {
	for range channels {
		select {
		case <-p.opened:
		case err := <-p.failed:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (p *pipe) receive(data js.Value) {
	if data.Type() != js.TypeObject || data.Get("byteLength").Int() > link.MaxMessage {
		p.end(errNotAMessage, errNotAMessage)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	message := p.buf[:js.CopyBytesToGo(p.buf[:], js.Global().Get("Uint8Array").New(data))]
	if p.receiver != nil {
		p.receiver.Receive(message)
	} else { // only until the goroutine that awaits the opening has run
		p.early = append(p.early, append([]byte(nil), message...))
	}
}

// end takes what the receiver is to hear, and what an opening is to fail with.
func (p *pipe) end(cause, whileOpening error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended != nil {
		return
	}
	p.ended = cause
	p.failed <- whileOpening
	if p.receiver != nil {
		p.receiver.Broken(cause)
	}
}

func (p *pipe) Start(r link.Receiver) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, message := range p.early {
		r.Receive(message)
	}
	p.receiver, p.early = r, nil
	if p.ended != nil {
		r.Broken(p.ended)
	}
}

func (p *pipe) Write(message []byte) {
	channel := p.unreliable
	if link.Reliable(message) {
		channel = p.reliable
	}
	data := js.Global().Get("Uint8Array").New(len(message))
	js.CopyBytesToJS(data, message)
	_ = try(func() { channel.Call("send", data) }) // it throws once it is closing, which an event reports
}

func (p *pipe) Full() bool {
	return max(p.reliable.Get("bufferedAmount").Int(), p.unreliable.Get("bufferedAmount").Int()) >= maxBuffered
}

func (p *pipe) Remote() netip.AddrPort { return p.remote }

func (p *pipe) Close() {
	for _, unlisten := range p.unlisten {
		unlisten()
	}
	p.owner.Call("close")
}

// try returns what JavaScript throws during fn.
func try(fn func()) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case js.Error:
			err = thrown
		default:
			panic(thrown)
		}
	}()
	fn()
	return nil
}
