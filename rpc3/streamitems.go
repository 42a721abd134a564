package rpc3

import (
	"context"
	"fmt"
	"reflect"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/stream"
)

// An itemWriter encodes the items of an iterator, and writes them to a stream.
type itemWriter struct {
	encoder *codec.Encoder
	stream  *stream.Writer
	// refuse makes the error for an item that cannot be encoded.
	refuse func(error) error

	scratch []byte
	count   int
}

// writeAll runs an iter.Seq or an iter.Seq2[T, error] until it ends or fails, or the
// stream does. A nil one is empty. An iterator that ends after ctx may have ended because of it, and so fails.
func (w *itemWriter) writeAll(ctx context.Context, items reflect.Value) error {
	if items.IsNil() {
		return ctx.Err()
	}
	for item, err := range valuesOf(items) {
		if err == nil {
			err = w.write(ctx, item)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *itemWriter) write(ctx context.Context, item reflect.Value) error {
	w.count++
	encoded, err := w.encoder.AppendValue(w.scratch[:0], item)
	if err != nil {
		return w.refuse(fmt.Errorf("item %d: %w", w.count, err))
	}
	if cap(encoded) <= 2*memory.Free { // a stream may last long, and should not keep the space of its largest item
		w.scratch = encoded
	}
	return w.stream.Write(ctx, encoded)
}

// A resultDecoder decodes the items of a call's result.
type resultDecoder struct {
	name    string
	decoder codec.Decoder
	count   int
}

func newResultDecoder(c *coder, name string) *resultDecoder {
	d := &resultDecoder{name: name}
	c.prepareDecoder(&d.decoder)
	return d
}

// decode fills in what item points to. As with a lone result, a struct{} ignores what came.
func (d *resultDecoder) decode(encoded []byte, item any) error {
	d.count++
	if _, ignored := item.(*struct{}); ignored {
		return nil
	}
	err := d.decoder.Reset(encoded)
	if err == nil {
		err = d.decoder.Decode(item)
	}
	if err != nil {
		return badResult(d.name, fmt.Errorf("item %d: %w", d.count, err))
	}
	return nil
}

func badResult(name string, err error) error {
	return &errors.Remote{Code: errors.BadResult, Function: name, Message: err.Error()}
}
