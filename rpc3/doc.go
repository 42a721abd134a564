// Package rpc3 calls Go functions on other machines, by name.
//
// Make an [RPC], register functions with it, and give it to a peer as its
// handler. Either end of a connection can then call the other:
//
//	rpc := rpc3.New(rpc3.Config{})
//	rpc.MustRegister("Add", func(a, b int) int { return a + b })
//	server, err := peer.Listen(":7777", rpc, peer.Config{})
//
//	sum, err := rpc3.Invoke[int](ctx, calls.To(conn), "Add", 1, 2)
//
// A [Target] says who gets a call and how it travels. [Target.Call] is one-way
// and never blocks; [Invoke] waits for a result. A pointer to a networked
// object (see package netid) travels as its ID, and arrives as the receiver's
// own object. A call that the other end refuses or fails comes back as an
// *errors.Remote.
//
// An iterator, as an argument or a result, travels as a stream: see [Stream]. A
// [Pool] calls a service that has replicas, and tries again where that is safe:
// see [ErrNotRun]. A [Group] is a named set of connections.
//
// # Where handlers run
//
// By default each channel of each connection runs its one-way calls one at a
// time, on a goroutine of the library's, and each request runs on its own. With
// [Config.Polled] they all run inside [RPC.Poll], and a game needs no locks.
//
// The model is that of RakNet's RPC3. The wire format is not.
package rpc3
