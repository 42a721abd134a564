package rpc3

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3/internal/outbound"
)

// A coder holds the settings by which all of an RPC's values are written and read. It is safe for concurrent use.
type coder struct {
	limits  codec.Limits
	dialect *codec.Dialect
	logger  *slog.Logger
	objects atomic.Pointer[netid.Manager] // nil while the RPC has none
}

// prepareEncoder sets e up for one kind of message. It adds to the settings those that all kinds share.
func (c *coder) prepareEncoder(e *codec.Encoder, s values.Settings) {
	e.Limits, e.Dialect = c.limits, c.dialect
	s.Logger, s.ForPeers = c.logger, true
	values.Configure(e, s)
}

// prepareDecoder sets d up for any message.
func (c *coder) prepareDecoder(d *codec.Decoder) {
	d.Limits, d.Dialect, d.Objects = c.limits, c.dialect, nil
	if objects := c.objects.Load(); objects != nil {
		d.Objects = objects
	}
}

var (
	resultDecoders = sync.Pool{New: func() any { return new(codec.Decoder) }}
	encodedNil, _  = codec.Marshal(nil)
)

// decodeResult decodes an outcome into what result points to, or returns its error.
func (c *coder) decodeResult(name string, out outbound.Outcome, result any) error {
	switch result.(type) {
	case *struct{}, sink:
		return out.Err
	}
	if out.Err != nil {
		return out.Err
	}
	if len(out.Result) == 0 {
		out.Result = encodedNil
	}
	d, _ := resultDecoders.Get().(*codec.Decoder)
	c.prepareDecoder(d)
	err := d.Reset(out.Result)
	if err == nil {
		err = d.Decode(result)
	}
	d.Objects = nil
	_ = d.Reset(nil) // lets go of the message
	resultDecoders.Put(d)
	if err != nil {
		return badResult(name, err)
	}
	return nil
}
