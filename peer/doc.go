// Package peer carries messages over encrypted reliable UDP.
//
// A [Peer] owns one socket, and any number of connections on it. [Listen]
// makes one that accepts and dials, [Client] one that only dials. Give either
// an *rpc3.RPC as its [Handler], and make calls through that: this package
// moves bytes and knows nothing of calls.
//
// # Trust
//
// Every connection is encrypted, and a dialler always checks whom it reached.
// Dial "host:port#fingerprint" to pin the listener's [Peer.Fingerprint], or
// "host:port" to verify its certificate as TLS would. A listener decides who
// comes in with [Config.Admit].
//
// # Delivery
//
// Each message has a [Reliability], a [Priority], and one of 32 channels.
// Channels do not wait for each other, and a slow receiver slows its sender
// rather than use more memory.
//
// [Conn.Send], [Conn.Flush], [Conn.Release], [Conn.WaitRoom], [Delivery], [Message]
// and [Receiver] are for writing a [Handler]. A program that uses rpc3 needs none of them.
//
// # Limits
//
// Packets are at most 1,200 bytes, and the path must carry that size. There is
// no NAT traversal: a listener needs a reachable UDP port. For clients whose
// network blocks UDP, package web adds WebSocket.
package peer
