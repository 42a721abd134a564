package sender

import (
	"context"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/rpc3"
)

// minBacklog is the bytes of calls that count as a backlog.
const minBacklog = 8 << 10

// A bypass takes changes that are too large for an update past a backlog of
// calls, which a batch would have to wait behind. Each goes as an update of one
// entry, in a request on the loose channel. The object is sent nothing else
// until the reply has said whether the client applied it.
type bypass struct {
	feed  *feed
	calls int // bytes of reliable calls made since the send queue was last seen to be short
	bytes int // of the requests that await their reply
}

// needed reports whether the client has a backlog of calls, and can be sent values past it.
func (b *bypass) needed() bool {
	if b.calls < minBacklog || b.feed.version == protocol.V1 {
		return false
	}
	b.calls = min(b.calls, b.feed.client.Conn.Stats().SendQueue)
	return b.calls >= minBacklog
}

// take sends the changes of an oversize view, or has them wait their turn. It reports false if they need a batch.
func (b *bypass) take(handle uint32) bool {
	f := b.feed
	v := f.views.At(handle)
	switch {
	case v.Unbound || v.Fence > f.ledger.confirmed:
		return false
	case b.bytes >= minWindow:
		v.Oversize = false
		f.updates.parked.Add(int(handle))
		return true
	}
	var body bitio.Writer
	var writer protocol.UpdateWriter
	clock, o, since, delta := f.hub.clock.Clock, v.Object, v.Since, f.delta(handle)
	o.Shadow.Write(&body, &delta)
	writer.Reset(f.version)
	writer.Add(handle, body.Bytes(), body.Len())
	update := writer.Finish(&protocol.Header{Clock: clock, Time: f.hub.clock.now})
	size := len(update)
	if size+protocol.CallOverhead > f.stream.maxCall {
		return false
	}
	err := rpc3.InvokeAsync(context.Background(), f.stream.Loose.Reliability(peer.ReliableOrdered), protocol.CallValues, func(applied bool, _ error) {
		b.bytes -= size
		if f.state != streaming {
			return
		}
		f.updates.unpark()
		if v := f.views.At(handle); v.Object == o && v.Since == since && v.Oversize {
			b.settle(handle, clock, applied)
		}
	}, update)
	if err != nil {
		return false
	}
	b.bytes += size
	f.hub.counts.ReliableBytes += uint64(size)
	return true
}

// settle takes the client's answer about a view that has been waiting for it.
func (b *bypass) settle(handle uint32, sent protocol.Clock, applied bool) {
	f := b.feed
	v, baseline := f.views.At(handle), &f.views.Baselines[handle]
	if !applied {
		f.backlog.markStale(v.Object.Node)
		return
	}
	v.Oversize = false
	if baseline.Base < sent.Version {
		baseline.Base, baseline.Sent, baseline.Tick = sent.Version, max(baseline.Sent, sent.Version), uint32(sent.Tick)
	}
	f.views.Dirty().Add(int(handle)) // for what has changed meanwhile
	f.updates.sentNews(f.hub.clock.now)
}
