package transport

import "net/netip"

// Refused tells handler, a peer.Handler, that its peer has turned a client away.
// Package rpc3 sets it, as a method for that would be public. It never blocks.
var Refused = func(handler any, r Refusal) {}

// A Refusal is a client that was turned away.
type Refusal struct {
	Stage Stage
	// From is the client's address, for [AtPeer]. It may not have been verified.
	From netip.AddrPort
	// Conn is the *peer.Conn over which the client asked. It is nil for [AtPeer].
	Conn any
	// Function is the call with which it asked, for [AtWorld].
	Function string
	Cause    error
}

// A Stage is what a client wanted to get into.
type Stage string

// The stages.
const (
	AtPeer  Stage = "connection"
	AtRoom  Stage = "room"
	AtWorld Stage = "world"
)
