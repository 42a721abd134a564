package rpchook

import "time"

// A Stream is a snapshot of one open call that has a stream, at one end.
type Stream struct {
	ID   uint64 // the request's
	Name string
	// Outgoing says that this end is the caller.
	Outgoing bool
	Opened   time.Time
	// Each is nil if the call has no stream in that direction.
	Sent, Received *Flow
}

// A Flow counts one direction of a [Stream].
type Flow struct {
	// Items counts those that this end's code has written or read.
	Items uint64
	// Bytes counts those that have been handed to the connection, or have arrived in order.
	Bytes uint64
	// Buffered is the bytes that wait to be sent, or to be read.
	Buffered int
	// Credit is how many more bytes the writer may send. At 0 it waits for the reader.
	Credit uint64
}

// How the texts begin with which a function refuses a call that lacks one of its streams. The command line acts on them.
const (
	ReturnsStream = "the function returns a stream"
	TakesStream   = "the function takes a stream"
)
