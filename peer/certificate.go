package peer

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/farcall/farcall/internal/pemfile"
)

// LoadOrCreateCertificate reads a certificate and its key from one PEM file. If
// there is no such file, it makes a self-signed certificate and saves it there,
// readable by its owner only. It never overwrites a file.
//
// The file may hold a chain, leaf first. A damaged or half-written part of it
// is an error that names the line.
func LoadOrCreateCertificate(path string) (*tls.Certificate, error) {
	cert, err := pemfile.KeyPair(path, path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := createCertificate(path); err != nil {
			return nil, fmt.Errorf("peer: making the certificate %q: %w", path, err)
		}
		cert, err = pemfile.KeyPair(path, path)
	}
	if err != nil {
		return nil, fmt.Errorf("peer: want a certificate and its key: %w", err)
	}
	return cert, nil
}

// createCertificate makes the file appear whole, or leaves one that another process made first.
func createCertificate(path string) error {
	cert, err := selfSigned()
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), ".certificate-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(tmp.Name()) }()
	if err := errors.Join(
		pem.Encode(tmp, &pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}),
		pem.Encode(tmp, &pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		tmp.Sync(), tmp.Close(),
	); err != nil {
		return err
	}
	if err := os.Link(tmp.Name(), path); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return os.Rename(tmp.Name(), path) // the file system has no hard links
}

func selfSigned() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("peer: making a key: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "farcall"},
		NotBefore:   time.Unix(0, 0),
		NotAfter:    time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), // RFC 5280's "never"
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("peer: making a certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}

// Fingerprint returns the [Peer.Fingerprint] of a peer with the certificate.
// It depends on the key alone, so it survives a renewal that keeps the key.
func Fingerprint(cert *tls.Certificate) (string, error) {
	sum, err := fingerprintOf(cert)
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(sum[:]), nil
}

func fingerprintOf(cert *tls.Certificate) (sum [sha256.Size]byte, err error) {
	if cert == nil || len(cert.Certificate) == 0 {
		return sum, errors.New("peer: the certificate is empty")
	}
	key, ok := cert.PrivateKey.(crypto.Signer)
	if !ok {
		return sum, errors.New("peer: the certificate has no private key")
	}
	leaf, err := x509.ParseCertificate(cert.Certificate[0])
	if err != nil {
		return sum, fmt.Errorf("peer: %w", err)
	}
	if public, ok := leaf.PublicKey.(interface{ Equal(crypto.PublicKey) bool }); !ok || !public.Equal(key.Public()) {
		return sum, errors.New("peer: the private key is not the certificate's")
	}
	return keyHash(leaf), nil
}

func keyHash(leaf *x509.Certificate) [sha256.Size]byte {
	return sha256.Sum256(leaf.RawSubjectPublicKeyInfo)
}

// secretOf returns a secret that is the same whenever the key and the port are,
// unless the key is in hardware and cannot be read. Without the port, a second
// listener with the key would give out the reset tokens of this one's connections.
func secretOf(cert *tls.Certificate, local net.Addr) []byte {
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return []byte(rand.Text())
	}
	_, port, _ := net.SplitHostPort(fmt.Sprint(local))
	return append(key, port...)
}

func (p *Peer) verifyListener(chain [][]byte, pin []byte, name string) error {
	if len(chain) == 0 {
		return fmt.Errorf("%w: the listener showed none", ErrUntrusted)
	}
	leaf, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUntrusted, quoted{err})
	}
	sum := keyHash(leaf)
	switch {
	case pin != nil && !bytes.Equal(pin, sum[:]):
		return wrongFingerprint(pin, leaf)
	case pin != nil || p.cfg.InsecureSkipVerify:
		return nil
	case name == "":
		err = errors.New("the address has no host name to verify")
	default:
		_, err = verifyChain(chain, x509.VerifyOptions{Roots: p.trust.rootCAs.Load(), DNSName: name})
	}
	if err != nil {
		return fmt.Errorf(`%w: %w. Dial "host:port#fingerprint" with the listener's Fingerprint (this one's is %x), `+
			"or put its CA in Config.RootCAs, or, for tests only, set Config.InsecureSkipVerify", ErrUntrusted, quoted{err}, sum)
	}
	return nil
}

// wrongFingerprint explains a pin that is not the hash of the listener's key.
func wrongFingerprint(pin []byte, leaf *x509.Certificate) error {
	if whole := sha256.Sum256(leaf.Raw); bytes.Equal(pin, whole[:]) {
		return fmt.Errorf(`%w: that is the hash of the listener's whole certificate, as "openssl x509 -fingerprint" prints it. `+
			"A fingerprint is the hash of the public key alone, and that certificate's is %x", ErrWrongFingerprint, keyHash(leaf))
	}
	return fmt.Errorf("%w: the listener's is %x. If it has a new key, get its fingerprint from a source that you trust; "+
		"a listener keeps one key across restarts with LoadOrCreateCertificate", ErrWrongFingerprint, keyHash(leaf))
}

// quoted is an error whose text holds names that the other end chose.
type quoted struct{ error }

func (q quoted) Error() string { return fmt.Sprintf("%q", q.error.Error()) }
func (q quoted) Unwrap() error { return q.error }

// verifyChain returns a verified chain, leaf first.
func verifyChain(chain [][]byte, opts x509.VerifyOptions) ([]*x509.Certificate, error) {
	certs, err := x509.ParseCertificates(bytes.Join(chain, nil))
	if err != nil {
		return nil, err
	}
	if len(certs) == 0 || len(certs) != len(chain) {
		return nil, errors.New("none was shown")
	}
	opts.Intermediates = x509.NewCertPool()
	for _, cert := range certs[1:] {
		opts.Intermediates.AddCert(cert)
	}
	chains, err := certs[0].Verify(opts)
	if err != nil {
		return nil, err
	}
	return chains[0], nil
}
