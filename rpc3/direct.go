package rpc3

// A directCall calls a handler without reflection. in points to its parameters.
type directCall func(in []any, reply *buffer) error

// directCallOf knows the signatures for which reflect.Value.Call would be a
// large part of the work: up to two arguments and a result, all of one plain type.
func directCallOf(fn any) directCall {
	if fn, ok := fn.(func()); ok {
		return func([]any, *buffer) error { fn(); return nil }
	}
	for _, try := range [...]func(any) directCall{
		directWith[int], directWith[int32], directWith[int64], directWith[uint32], directWith[uint64],
		directWith[float32], directWith[float64], directWith[bool], directWith[string], directWith[[]byte],
	} {
		if call := try(fn); call != nil {
			return call
		}
	}
	return nil
}

func directWith[T any](fn any) directCall {
	switch fn := fn.(type) {
	case func(T):
		return func(in []any, _ *buffer) error { fn(*in[0].(*T)); return nil }
	case func(*Caller, T):
		return func(in []any, _ *buffer) error { fn(*in[0].(**Caller), *in[1].(*T)); return nil }
	case func(T, T):
		return func(in []any, _ *buffer) error { fn(*in[0].(*T), *in[1].(*T)); return nil }
	case func() T:
		return func(_ []any, reply *buffer) error { return appendResult(reply, fn()) }
	case func(T) T:
		return func(in []any, reply *buffer) error { return appendResult(reply, fn(*in[0].(*T))) }
	case func(T, T) T:
		return func(in []any, reply *buffer) error { return appendResult(reply, fn(*in[0].(*T), *in[1].(*T))) }
	}
	return nil
}

func appendResult[T any](reply *buffer, result T) (err error) {
	if reply != nil {
		reply.bytes, err = reply.encoder.Append(reply.bytes, result)
	}
	return refuseResult(err)
}
