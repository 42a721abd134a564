package peer

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"fmt"
	"net"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/handshake"
)

// An Applicant is a dialler that wants to be admitted.
type Applicant struct {
	// Addr is its address, at which it has proved that it can receive.
	Addr net.Addr
	// Credentials is what it passed to [Credentials].
	Credentials string
	// Version is its [Config.Version].
	Version string
	// Certificates is its verified chain, leaf first, if [Config.ClientCAs] is set.
	Certificates []*x509.Certificate
}

// An AdmitFunc decides whether a dialler may connect. The identity that it
// returns becomes [Conn.Identity]. The text of an error goes to the dialler as
// the reason, whose Dial fails with [ErrBadCredentials], or with [ErrFull],
// [ErrBanned], [ErrWrongVersion] or [ErrNotAccepting] if the error wraps one.
//
// It runs on a goroutine of its own for each dialler, even if the handler is
// polled. It may block until ctx ends, as it does when the dialler gives up. A
// dialler that it admits may yet fail to connect, so it should reserve nothing.
type AdmitFunc func(ctx context.Context, a Applicant) (identity any, err error)

// Password admits the diallers whose [Credentials] are the password.
func Password(password string) AdmitFunc {
	want := sha256.Sum256([]byte(password))
	return func(_ context.Context, a Applicant) (any, error) {
		if got := sha256.Sum256([]byte(a.Credentials)); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			return nil, ErrBadCredentials
		}
		return nil, nil
	}
}

// admission judges hellos, on any carrier. Bans and room are the gate's concern.
type admission struct {
	cfg     *Config
	trust   *trust
	running chan struct{} // holds a slot for each running Admit
	// atDoors holds one too, for those of other carriers than the peer's own. An Admit can
	// outlast its handshake, so the doors' limits alone would not keep any slots free.
	atDoors chan struct{}
	tickets atomic.Pointer[transport.TicketCheck]
}

// judge returns a dialler's identity, or why it is refused.
func (ad *admission) judge(ctx context.Context, c *Conn, hello *handshake.Hello, chain [][]byte) (identity any, err error) {
	if hello.Version() == 0 {
		return nil, &CloseError{Err: ErrWrongVersion, Reason: fmt.Sprintf("the listener speaks wire versions %d to %d, the dialler %d to %d",
			handshake.OldestVersion, handshake.NewestVersion, hello.Oldest, hello.Newest)}
	}
	if ad.cfg.Version != "" && hello.AppVersion != ad.cfg.Version {
		return nil, &CloseError{Err: ErrWrongVersion, Reason: "the listener's version is " + ad.cfg.Version}
	}
	a := Applicant{Addr: c.RemoteAddr(), Credentials: hello.Credentials, Version: hello.AppVersion}
	if roots := ad.trust.clientCAs.Load(); roots != nil {
		a.Certificates, err = verifyChain(chain, x509.VerifyOptions{
			Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		})
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
	}
	if check := ad.tickets.Load(); check != nil && strings.HasPrefix(a.Credentials, transport.TicketPrefix) {
		c.guest, err = (*check)(a.Credentials)
		if err != nil {
			return nil, err
		}
		return c.guest.Identity(), nil
	}
	if ad.cfg.Admit == nil {
		return nil, nil
	}
	return ad.runAdmit(ctx, c, a)
}

// reserve takes the slots for one Admit, if they are free.
func (ad *admission) reserve(c *Conn) (release func(), ok bool) {
	if c.Carrier() == UDP {
		return takeSlot(ad.running)
	}
	releaseDoor, ok := takeSlot(ad.atDoors)
	if !ok {
		return nil, false
	}
	releaseRunning, ok := takeSlot(ad.running)
	if !ok {
		releaseDoor()
		return nil, false
	}
	return func() {
		releaseRunning()
		releaseDoor()
	}, true
}

func takeSlot(slots chan struct{}) (release func(), ok bool) {
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, true
	default:
		return nil, false
	}
}

// runAdmit runs the hook where neither a panic nor a hang can harm the peer.
func (ad *admission) runAdmit(ctx context.Context, c *Conn, a Applicant) (any, error) {
	release, ok := ad.reserve(c)
	if !ok {
		return nil, &CloseError{Err: ErrFull, Reason: "too many admissions are in progress"}
	}
	var identity any
	err := error(&CloseError{Err: ErrNotAccepting, Reason: "admission failed"})
	done := make(chan struct{})
	go func() {
		defer func() {
			if v := recover(); v != nil {
				ad.cfg.Logger.Error("farcall: Admit panicked", "panic", fmt.Sprint(v), "stack", string(debug.Stack()))
			}
			release()
			close(done)
		}()
		identity, err = ad.cfg.Admit(ctx, a)
	}()
	select {
	case <-done:
		return identity, err
	case <-c.closer.ended:
		return nil, c.closer.cause
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
