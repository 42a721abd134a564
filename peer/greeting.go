package peer

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/peer/internal/handshake"
)

// On every carrier a connection opens in the same way: the dialler sends a hello,
// and the listener answers with a welcome, or refuses with a goodbye.

var lastConnID atomic.Uint64

// A greeting passes the hello or the welcome from the carrier to the goroutine that waits for it.
type greeting struct {
	hello   chan *handshake.Hello  // nil at a dialler
	welcome chan handshake.Welcome // nil at a listener
	reply   chan []byte            // takes the place of both, at the end that asked for an inner connection

	// Only notice uses these, and its calls do not overlap.
	helloParts *handshake.HelloParts // nil once whole
	welcomed   bool

	sentWelcome <-chan struct{} // closes when our welcome has arrived; nil if we sent none
}

func (g *greeting) init(dialled bool) {
	if dialled {
		g.welcome = make(chan handshake.Welcome, 1)
	} else {
		g.helloParts, g.hello = &handshake.HelloParts{}, make(chan *handshake.Hello, 1)
	}
}

// notice reports whether a notice is well-formed. One that is unknown or not due is ignored.
func (g *greeting) notice(kind byte, body []byte) bool {
	switch {
	case kind == handshake.NoticeHello && g.helloParts != nil:
		hello, ok := g.helloParts.Add(body)
		if ok && hello != nil {
			g.helloParts = nil
			g.hello <- hello
		}
		return ok
	case kind == handshake.NoticeWelcome && g.welcome != nil && !g.welcomed:
		welcome, ok := handshake.ParseWelcome(body)
		if ok {
			g.welcomed = true
			g.welcome <- welcome
		}
		return ok
	case kind == handshake.NoticeReply && g.reply != nil && !g.welcomed:
		g.welcomed = true
		g.reply <- bytes.Clone(body)
	}
	return true
}

// sayHello is the dialler's side. It starts c, or has it torn down.
func sayHello(ctx context.Context, c *Conn, credentials string) error {
	p := c.peer
	hello := handshake.Hello{
		Oldest: handshake.OldestVersion, Newest: handshake.NewestVersion, Instance: p.instance,
		AppVersion: p.cfg.Version, Credentials: credentials,
		Terms: handshake.Terms{MaxMessage: p.cfg.MaxMessageSize, Carrier: c.carrier.Setup().Parameters},
	}
	for _, notice := range hello.Notices() {
		c.carrier.Announce(notice)
	}
	welcome, err := awaitWelcome(ctx, c)
	if err == nil {
		err = agree(c, welcome.Terms, welcome.Token, welcome.Version)
	}
	if err == nil {
		err = p.gate.enterDialled(c)
	}
	if err != nil {
		c.closer.end(&CloseError{Err: ErrClosed}, abrupt)
		p.running.Go(c.closer.teardown)
		return err
	}
	openHandler(c, handlerOf(c))
	startTraffic(c)
	return nil
}

func awaitWelcome(ctx context.Context, c *Conn) (handshake.Welcome, error) {
	select {
	case welcome := <-c.greeting.welcome:
		return welcome, nil
	case <-ctx.Done():
		return handshake.Welcome{}, context.Cause(ctx)
	case <-c.closer.ended:
	}
	switch {
	case len(c.greeting.welcome) > 0: // admitted, and closed at once: what it sent first is still due
		return <-c.greeting.welcome, nil
	case errors.Is(c.closer.cause, ErrTimeout):
		return handshake.Welcome{}, ErrNoAnswer
	}
	return handshake.Welcome{}, c.closer.cause
}

// answerHello is the listener's side. It starts c, or tears it down. chain is the
// dialler's certificates, and heard is called when the hello has come.
func answerHello(ctx context.Context, c *Conn, chain [][]byte, heard func()) (err error) {
	select {
	case hello := <-c.greeting.hello:
		heard()
		err = sayWelcome(ctx, c, hello, chain)
	case <-c.closer.ended:
		err = c.closer.cause
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = &CloseError{Err: ErrNotAccepting, Reason: "the handshake was cut short"}
	}
	goodbye := goodbyeOf(err, handshake.CodeBadCredentials)
	if c.closer.hasEnded() { // the dialler has given up, and is told nothing
		c.peer.reportRefusal(c.carrier.Remote(), err)
	} else {
		c.peer.reportRefusal(c.carrier.Remote(), errorOf(goodbye, false))
	}
	c.closer.endWith(err, goodbye, abrupt)
	c.closer.teardown()
	return err
}

// sayWelcome admits a dialler, or returns why not.
func sayWelcome(ctx context.Context, c *Conn, hello *handshake.Hello, chain [][]byte) (err error) {
	p := c.peer
	if c.identity, err = p.admission.judge(ctx, c, hello, chain); err != nil {
		return err
	}
	if err := agree(c, hello.Terms, handshake.Token{}, hello.Version()); err != nil {
		return err
	}
	if err := p.gate.enterAccepted(c, hello.Instance); err != nil {
		return err
	}
	openHandler(c, handlerOf(c))
	setup := c.carrier.Setup()
	welcome := handshake.Welcome{
		Version: hello.Version(), Token: setup.ResetToken,
		Terms: handshake.Terms{MaxMessage: p.cfg.MaxMessageSize, Carrier: setup.Parameters},
	}
	c.greeting.sentWelcome = c.carrier.Announce(welcome.Notice())
	startTraffic(c)
	return nil
}

// agree takes the other end's terms.
func agree(c *Conn, remote handshake.Terms, resetToken handshake.Token, version uint64) error {
	if remote.MaxMessage < minMessageLimit {
		return &CloseError{Err: ErrProtocol, Reason: "message limit too small"}
	}
	c.maxMessage, c.wireVersion = min(remote.MaxMessage, c.peer.cfg.MaxMessageSize), int(version)
	if err := c.carrier.Connect(carrier.Setup{ResetToken: resetToken, Parameters: remote.Carrier}, c.wireVersion); err != nil {
		return &CloseError{Err: ErrProtocol, Reason: err.Error()}
	}
	return nil
}

func openHandler(c *Conn, h Handler) {
	c.inbound.receiver = h.Open(c)
	close(c.opened)
}

// startTraffic comes last, so that nothing is sent ahead of the welcome.
func startTraffic(c *Conn) {
	c.carrier.Start()
	startWriter(c)
	c.closer.start()
}
