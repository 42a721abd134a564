package web

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/netip"
	"strings"
)

const rtcScheme = "webrtc://"

// An rtcAddress is what [Gateway.Addr] returns.
type rtcAddress struct {
	where netip.AddrPort
	hash  [sha256.Size]byte // of the whole certificate, which is what browsers pin
}

func (a rtcAddress) String() string {
	return rtcScheme + a.where.String() + "#" + hex.EncodeToString(a.hash[:])
}

func parseRTCAddress(s string) (a rtcAddress, err error) {
	where, pin, _ := strings.Cut(strings.TrimPrefix(s, rtcScheme), "#")
	a.where, err = netip.ParseAddrPort(where)
	hash, hashErr := hex.DecodeString(pin)
	if err != nil || hashErr != nil || len(hash) != len(a.hash) || a.where.Port() == 0 || a.where.Addr().Zone() != "" {
		return a, errors.New(`want "webrtc://IP:port#hash", as Gateway.Addr returns it`)
	}
	a.hash = [sha256.Size]byte(hash)
	return a, nil
}
