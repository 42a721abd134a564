package rpc3

import (
	"fmt"
	"weak"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/details"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// failureAnswer returns the answer that reports a failure. A detail that cannot
// travel is left out and logged, as the error itself matters more.
func (b *binding) failureAnswer(failure *errors.Remote) *message.Answer {
	a := &message.Answer{Kind: message.KindFailure, Failure: *failure}
	for _, d := range details.Of(failure) {
		with, err := b.rpc.coder.appendDetail(a.Details, d)
		if err != nil {
			b.log().warn("farcall: an error's detail was left out", "in", b.name, "type", d.Type, "error", err.Error())
			continue
		}
		a.Details = with
	}
	return a
}

func (c *coder) appendDetail(list message.Headers, d details.Detail) (message.Headers, error) {
	if d.Value != nil {
		var e codec.Encoder
		c.prepareEncoder(&e, values.Settings{})
		var err error
		if d.Encoded, err = e.Append(nil, d.Value); err != nil {
			return nil, err
		}
	}
	list = list.With(d.Type, string(d.Encoded))
	if len(list) > message.MaxHeaders {
		return nil, fmt.Errorf("the details take %d bytes, and the limit is %d", len(list), message.MaxHeaders)
	}
	return list, nil
}

// failureIn undoes failureAnswer.
func (c *coder) failureIn(a *message.Answer) *errors.Remote {
	failure := a.Failure
	var list []details.Detail
	for name, encoded := range a.Details.All() {
		if len(list) == maxDetails {
			break
		}
		list = append(list, details.Detail{Type: string(name), Encoded: encoded, Decode: c.detailDecoder(encoded)})
	}
	// The report of a one-way call does not say which call it is about.
	details.Attach(&failure, details.Annex{NotRun: a.NotRun && a.ID != 0, Details: list})
	return &failure
}

// detailDecoder returns a function that keeps neither the RPC nor its objects alive, as they may hold the error.
func (c *coder) detailDecoder(encoded []byte) func(into any) error {
	limits, dialect, objects := c.limits, c.dialect, weak.Make(c.objects.Load())
	return func(into any) error {
		d := codec.Decoder{Limits: limits, Dialect: dialect}
		if manager := objects.Value(); manager != nil {
			d.Objects = manager
		}
		if err := d.Reset(encoded); err != nil {
			return err
		}
		return d.Decode(into)
	}
}

// maxDetails keeps a failure that is full of empty details from taking far more memory than its message.
const maxDetails = 32
