package rtc

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/pion/dtls/v3"
	"github.com/pion/dtls/v3/pkg/crypto/ciphersuite"
	"github.com/pion/dtls/v3/pkg/crypto/prf"
	"github.com/pion/dtls/v3/pkg/protocol"
	"github.com/pion/dtls/v3/pkg/protocol/recordlayer"
	"github.com/pion/transport/v5/replaydetector"
)

const (
	// firstRecord is far above any number that the handshake gives to its repeats of the
	// last flight. Those are under the same key, and a number must never be used twice.
	firstRecord  = 1 << 24
	replayWindow = 1024
	// The key and the implicit nonce of AES-128-GCM, which all our cipher suites use (RFC 5288).
	keyLength, saltLength = 16, 4
)

func isDTLS(data []byte) bool { return len(data) > 0 && data[0] >= 20 && data[0] <= 63 } // RFC 7983

// records protects DTLS records once the handshake is over, with pion/dtls's cipher.
// A dtls.Conn would do so on goroutines and buffers of its own, and could not say
// which address an authentic record came from. It is for one goroutine at a time.
type records struct {
	cipher  *ciphersuite.GCM
	replays replaydetector.ReplayDetector
	next    uint64
}

// newRecords takes a server's state. pion/dtls gives out its secrets only in
// serialised form, or to a key log that is meant for debugging. If the form changed no
// record would open, and every test that connects would fail: their browser is a whole dtls.Conn.
func newRecords(state *dtls.State) (*records, error) {
	var secrets struct {
		LocalRandom, RemoteRandom [32]byte
		MasterSecret              []byte
	}
	serialised, err := state.MarshalBinary()
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(serialised)).Decode(&secrets)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the DTLS state: %w", err)
	}
	if len(secrets.MasterSecret) == 0 {
		return nil, errors.New("the DTLS state has no secret")
	}
	keys, err := prf.GenerateEncryptionKeys(secrets.MasterSecret, secrets.RemoteRandom[:], secrets.LocalRandom[:], 0, keyLength, saltLength, sha256.New)
	if err != nil {
		return nil, err
	}
	cipher, err := ciphersuite.NewGCM(keys.ServerWriteKey, keys.ServerWriteIV, keys.ClientWriteKey, keys.ClientWriteIV)
	if err != nil {
		return nil, err
	}
	return &records{cipher: cipher, replays: replaydetector.New(replayWindow, recordlayer.MaxSequenceNumber), next: firstRecord}, nil
}

// seal returns a record, or nil once the numbers have run out.
func (r *records) seal(content protocol.ContentType, plain []byte) []byte {
	record := recordlayer.RecordLayer{Header: recordlayer.Header{
		ContentType: content, Version: protocol.Version1_2, Epoch: 1, SequenceNumber: r.next, ContentLen: uint16(len(plain)),
	}}
	r.next++
	header, err := record.Header.Marshal()
	if err != nil {
		return nil
	}
	sealed, _ := r.cipher.Encrypt(&record, append(header, plain...)) // GCM's cannot fail
	return sealed
}

// An opened record is authentic, and has not been accepted before.
type opened struct {
	content protocol.ContentType
	plain   []byte
	// accept marks it as seen, and reports whether it is the newest so far.
	accept func() (newest bool)
}

// open opens application data or an alert. It leaves the record as it was.
func (r *records) open(record []byte) (o opened, ok bool) {
	var header recordlayer.Header
	if header.Unmarshal(record) != nil || header.Epoch != 1 {
		return o, false
	}
	o.content = header.ContentType
	if o.content != protocol.ContentTypeApplicationData && o.content != protocol.ContentTypeAlert {
		return o, false
	}
	if o.accept, ok = r.replays.Check(header.SequenceNumber); !ok {
		return o, false
	}
	decrypted, err := r.cipher.Decrypt(header, bytes.Clone(record))
	if err != nil {
		return o, false
	}
	o.plain = decrypted[recordlayer.FixedHeaderSize:]
	return o, true
}
