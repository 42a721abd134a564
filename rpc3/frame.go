package rpc3

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3/internal/memory"
)

// A frame holds the parameters of one call of a function. Frames are reused, so
// that a call allocates only what its arguments do.
type frame struct {
	fn        *function
	in        []reflect.Value // every parameter, settable
	pointers  []any           // to each of in
	decoder   codec.Decoder
	loan      memory.Loan
	reference []byte // setReceiver's
}

func (f *function) frame() *frame {
	if fr, ok := f.frames.Get().(*frame); ok {
		return fr
	}
	fr := &frame{fn: f}
	for t := range f.Type.Ins() {
		p := reflect.New(t)
		fr.in, fr.pointers = append(fr.in, p.Elem()), append(fr.pointers, p.Interface())
	}
	fr.decoder.AllowDeref, fr.decoder.Reserve = f.allowDeref, fr.loan.Take
	return fr
}

func (fr *frame) release() {
	for _, v := range fr.in {
		v.SetZero()
	}
	_ = fr.decoder.Reset(nil) // lets go of the message
	fr.loan.Repay()
	fr.fn.frames.Put(fr)
}

// setReceiver fills in a method's receiver, and reports whether object can be one.
func (fr *frame) setReceiver(object netid.Networked) bool {
	receiver := fr.in[0]
	if v := reflect.ValueOf(object); v.Type().AssignableTo(receiver.Type()) {
		receiver.Set(v)
		return true
	}
	// The method may be that of a struct which object embeds. The codec finds those, as for an argument.
	var err error
	fr.reference, err = new(codec.Encoder).Append(fr.reference[:0], object)
	return err == nil && fr.decoder.Reset(fr.reference) == nil && fr.decoder.DecodeValue(receiver) == nil && !receiver.IsZero()
}

// decode fills in the parameters that travel.
func (fr *frame) decode(args []byte) error {
	f, d := fr.fn, &fr.decoder
	if err := d.Reset(args); err != nil {
		return refuseArgument("arguments", err)
	}
	count, err := d.ArrayLen()
	if err != nil {
		return refuseArgument("arguments", err)
	}
	fixed, variadic := f.Args, f.Type.IsVariadic()
	if variadic {
		fixed = fixed[:len(fixed)-1]
	}
	if count < f.required || count > len(fixed) && !variadic && !f.hasMinArgs {
		want := fmt.Sprint(f.required)
		if variadic || f.hasMinArgs {
			want = "at least " + want
		}
		return refusef(errors.BadArguments, "wrong number of arguments: expected %s (%s), got %d",
			want, strings.Join(f.describe().Params, ", "), count)
	}
	for n, i := range fixed[:min(count, len(fixed))] { // the rest stay zero
		if err := d.Decode(fr.pointers[i]); err != nil {
			return refuseArgument(fmt.Sprint("argument ", n+1), err)
		}
	}
	if count > len(fixed) && variadic {
		return fr.decodeRest(len(fixed), count-len(fixed))
	}
	return nil
}

// decodeRest fills in the variadic parameter.
func (fr *frame) decodeRest(before, count int) error {
	d, rest := &fr.decoder, fr.in[len(fr.in)-1]
	size := int64(count) * int64(rest.Type().Elem().Size())
	if size > int64(d.MaxDecoded) {
		return refusef(errors.BadArguments, "%d arguments of type %v take more than %d bytes", count, rest.Type().Elem(), d.MaxDecoded)
	}
	if size > memory.Free && !fr.loan.Take(int(size)) {
		return refusef(errors.Busy, "no memory for the arguments")
	}
	rest.Set(reflect.MakeSlice(rest.Type(), count, count))
	for n := range count {
		if err := d.DecodeValue(rest.Index(n)); err != nil {
			return refuseArgument(fmt.Sprint("argument ", before+n+1), err)
		}
	}
	return nil
}

// call calls the function. If reply is not nil, it appends the result to it.
func (fr *frame) call(reply *buffer) error {
	f := fr.fn
	if f.direct != nil {
		return f.direct(fr.pointers, reply)
	}
	result, err := fr.result()
	if err != nil || f.Result == nil || reply == nil {
		return err
	}
	reply.bytes, err = reply.encoder.AppendValue(reply.bytes, result)
	return refuseResult(err)
}

// result calls the function by reflection, and returns its first result, if it has any.
func (fr *frame) result() (reflect.Value, error) {
	f := fr.fn
	var out []reflect.Value
	if f.Type.IsVariadic() {
		out = f.fn.CallSlice(fr.in)
	} else {
		out = f.fn.Call(fr.in)
	}
	if len(out) == 0 {
		return reflect.Value{}, nil
	}
	var err error
	if f.Fails {
		err, _ = reflect.TypeAssert[error](out[len(out)-1])
	}
	return out[0], err
}
