package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/farcall/farcall/codec/internal/wire"
)

// An Error says what went wrong and where. Every error of this package is one.
// Text that came in a message is quoted and cut short, so it is safe to log.
type Error struct {
	// Type is that of the whole value. It is nil if the message itself is at fault.
	Type reflect.Type
	// Path leads from the whole value to the fault, as in `.Items[3].Tags["a"]`.
	// It is empty if the fault is in the value itself.
	Path string
	// Reason says what was expected and what came, or why a type cannot travel.
	Reason string
	// Err is the error code that applies, peer.ErrTooLarge, a marshaler's own error, or nil.
	Err error

	steps []string // of the path, innermost first, while the error is on its way up
}

// Error gives the path, the type and the reason.
func (e *Error) Error() string {
	if e.Path == "" {
		return e.Reason
	}
	return fmt.Sprintf("at %s in %v: %s", e.Path, e.Type, e.Reason)
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

func failf(format string, args ...any) *Error {
	return &Error{Reason: fmt.Sprintf(format, args...)}
}

func (e *Error) because(cause error) *Error {
	e.Err = cause
	return e
}

// at puts a step in front of the path.
func (e *Error) at(step string) *Error {
	e.steps = append(e.steps, step)
	return e
}

func (e *Error) atField(f *field) *Error { return e.at("." + f.GoName) }
func (e *Error) atIndex(i int) *Error    { return e.at("[" + strconv.Itoa(i) + "]") }

// The steps to a map's key, and to an element whose index or key is not worth showing.
const (
	stepKey  = "[key]"
	stepElem = "[]"
)

func (e *Error) atKey(key reflect.Value) *Error {
	if key.Kind() == reflect.Interface {
		key = key.Elem()
	}
	switch {
	case key.Kind() == reflect.String:
		return e.at("[" + quote(key.String(), shortText) + "]")
	case key.CanInt():
		return e.at(fmt.Sprintf("[%d]", key.Int()))
	case key.CanUint():
		return e.at(fmt.Sprintf("[%d]", key.Uint()))
	default:
		return e.at(stepElem)
	}
}

// finish readies an error, which may be nil, to leave the package.
func (e *Error) finish(whole reflect.Type) error {
	if e == nil {
		return nil
	}
	const shown = 6 // steps at each end of a long path
	slices.Reverse(e.steps)
	if n := len(e.steps); n > 2*shown {
		e.steps = slices.Replace(e.steps, shown, n-shown, "…")
	}
	e.Type, e.Path, e.steps = whole, strings.Join(e.steps, ""), nil
	return e
}

// How many bytes are shown of a value, and of a marshaler's error, which may repeat the value.
const (
	shortText = 32
	longText  = 160
)

func quote[T string | []byte](text T, most int) string {
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "…"
	}
	return strconv.Quote(string(text))
}

// describe says in a few words what the scanned value at the start of b is.
func describe(b []byte) string {
	h := wire.Parse(b)
	switch {
	case h.Kind == wire.Nil:
		return "nil"
	case h.Kind == wire.Bool:
		return strconv.FormatBool(h.N != 0)
	case h.Kind == wire.Uint:
		return fmt.Sprint("integer ", h.N)
	case h.Kind == wire.Int:
		return fmt.Sprint("integer ", int64(h.N))
	case h.Kind == wire.Float32:
		return fmt.Sprint("float ", float32(h.Float()))
	case h.Kind == wire.Float64:
		return fmt.Sprint("float ", h.Float())
	case h.Kind == wire.String:
		return "string " + quote(b[h.Size:][:h.N], shortText)
	case h.Kind == wire.Binary:
		return fmt.Sprint("bytes of length ", h.N)
	case h.Kind == wire.Array:
		return fmt.Sprint("an array of length ", h.N)
	case h.Kind == wire.Map:
		return fmt.Sprint("a map or struct of length ", h.N)
	case h.IsObject():
		return "a reference to a networked object"
	case h.IsExt(wire.ExtTime):
		return "a timestamp"
	default:
		return fmt.Sprint("a value of extension type ", h.Ext)
	}
}
