package codec_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/codec"
)

func BenchmarkCodec(b *testing.B) {
	w := newWorld(b)
	for _, c := range []struct {
		name string
		v    any
	}{
		{"int", 1000}, {"string", "hello, world"}, {"struct", Vec{1, 2}}, {"object", w.ada},
		{"100 structs", make([]Vec, 100)}, {"1 MiB", make([]byte, 1<<20)},
	} {
		data := marshal(b, c.v)
		b.Run("Append/"+c.name, func(b *testing.B) {
			var enc codec.Encoder
			var err error
			buf := make([]byte, 0, len(data))
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if buf, err = enc.Append(buf[:0], c.v); err != nil {
					b.Fatal(err)
				}
			}
			require.Equal(b, data, buf)
		})
		b.Run("Decode/"+c.name, func(b *testing.B) {
			got := reflect.New(reflect.TypeOf(c.v))
			ptr := got.Interface()
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if err := decode(&w.Decoder, data, ptr); err != nil {
					b.Fatal(err)
				}
			}
			require.Equal(b, c.v, got.Elem().Interface())
		})
	}
}
