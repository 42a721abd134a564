package rpc3

import (
	"fmt"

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
		with, err := b.rpc.appendDetail(a.Details, d)
		if err != nil {
			b.log().warn("farcall: an error's detail was left out", "in", b.name, "type", d.Type, "error", err.Error())
			continue
		}
		a.Details = with
	}
	return a
}

func (r *RPC) appendDetail(list message.Headers, d details.Detail) (message.Headers, error) {
	if d.Value != nil {
		var e codec.Encoder
		r.encoder(&e, values.Settings{})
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
func (r *RPC) failureIn(a *message.Answer) *errors.Remote {
	failure := a.Failure
	var list []details.Detail
	for name, encoded := range a.Details.All() {
		if len(list) == maxDetails {
			break
		}
		list = append(list, details.Detail{Type: string(name), Encoded: encoded, Decode: func(into any) error {
			var d codec.Decoder
			r.decoder(&d)
			if err := d.Reset(encoded); err != nil {
				return err
			}
			return d.Decode(into)
		}})
	}
	details.Set(&failure, list)
	return &failure
}

// maxDetails keeps a failure that is full of empty details from taking far more memory than its message.
const maxDetails = 32
