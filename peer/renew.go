package peer

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync/atomic"
)

// SetCertificate replaces [Config.Certificate] for the handshakes that follow.
// Open connections go on. If the key is a new one, so is [Peer.Fingerprint].
// After an error, the peer keeps the certificate that it had.
func (p *Peer) SetCertificate(cert *tls.Certificate) error {
	if cert == nil {
		return errors.New("peer: the certificate is nil")
	}
	own, err := newOwnCertificate(cert)
	if err != nil {
		return err
	}
	p.trust.own.Store(own)
	return nil
}

// SetClientCAs replaces [Config.ClientCAs] for the handshakes that follow. Open
// connections go on. The pool must not change afterwards. Nil is an error, so
// that a failed reload cannot admit everyone.
func (p *Peer) SetClientCAs(pool *x509.CertPool) error {
	if pool == nil {
		return errors.New("peer: the client CAs are nil, which would admit diallers with no certificate")
	}
	p.trust.clientCAs.Store(pool)
	return nil
}

// SetRootCAs replaces [Config.RootCAs] for the dials that follow. The pool must
// not change afterwards. Nil is an error, so that a failed reload cannot trust
// the system's roots; for those, pass [x509.SystemCertPool].
func (p *Peer) SetRootCAs(pool *x509.CertPool) error {
	if pool == nil {
		return errors.New("peer: the root CAs are nil, which would trust the system's roots")
	}
	p.trust.rootCAs.Store(pool)
	return nil
}

// certificate returns what the peer shows to diallers at present. Nobody may change it.
func (p *Peer) certificate() *tls.Certificate { return &p.trust.own.Load().cert }

// trust holds the settings of a [Config] that can be replaced while the peer runs.
type trust struct {
	own                atomic.Pointer[ownCertificate]
	rootCAs, clientCAs atomic.Pointer[x509.CertPool]
}

// An ownCertificate is a peer's certificate, which has been checked. It never changes.
type ownCertificate struct {
	cert        tls.Certificate
	fingerprint [sha256.Size]byte
	given       bool // by the application
}

// newOwnCertificate makes a self-signed one if cert is nil.
func newOwnCertificate(cert *tls.Certificate) (_ *ownCertificate, err error) {
	given := cert != nil
	if !given {
		if cert, err = selfSigned(); err != nil {
			return nil, err
		}
	}
	fingerprint, err := fingerprintOf(cert)
	if err != nil {
		return nil, err
	}
	return &ownCertificate{cert: *cert, fingerprint: fingerprint, given: given}, nil
}

// toListeners returns what a dial shows to a listener that asks, or nil.
func (o *ownCertificate) toListeners() *tls.Certificate {
	if !o.given {
		return nil
	}
	return &o.cert
}
