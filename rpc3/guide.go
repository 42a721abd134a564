package rpc3

import (
	"reflect"

	"github.com/farcall/farcall/internal/guide"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// "farcall types" needs more than the names of Go types. It asks the function that lists the
// others, with a header, so that the same guards apply, and it learns of no more than that lists.

func (x *execution) wantsGuide(f *function) bool {
	return x.call.Has(message.Headed) && x.reply != nil &&
		f.name == ListFunctions && f.Result == reflect.TypeFor[[]Signature]() && x.call.Headers.Get(guide.Header) != ""
}

// callForGuide calls the function that lists the others, and appends their full description to reply.
func (fr *frame) callForGuide(r *RPC, reply *buffer) error {
	result, err := fr.result()
	if err != nil {
		return err
	}
	var described guide.Functions
	table := guide.NewTable(r.cfg.Dialect)
	signatures, _ := reflect.TypeAssert[[]Signature](result)
	for _, listed := range signatures {
		if f := r.registry.function(listed.Name); f != nil {
			described.List = append(described.List, f.guide(table))
		}
	}
	described.Types = table.Types
	reply.bytes, err = reply.encoder.Append(reply.bytes, described)
	return refuseResult(err)
}

func (f *function) guide(table *guide.Table) guide.Function {
	described := guide.Function{Name: f.name, Func: table.Func(&f.Func)}
	// Only trailing parameters can be left out, and a stream never is.
	for n, position := range f.Args {
		variadic := f.Type.IsVariadic() && position == f.Type.NumIn()-1
		if n >= f.required && position > f.StreamArg && !variadic {
			described.Optional++
		}
	}
	return described
}
