package codec

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/codec/internal/layout"
	"github.com/farcall/farcall/codec/internal/wire"
	"github.com/farcall/farcall/netid"
)

// A form is a way of travelling.
type form uint8

const (
	formNone form = iota // the type cannot travel
	formBool
	formInt
	formUint
	formFloat32
	formFloat64
	formString
	formBytes
	formByteArray
	formSlice
	formArray
	formMap
	formStruct
	formPointer
	formInterface
	formTime
	formRaw
	formObject
	formContents

	// The forms from here on go through the type's own methods.
	formCustom
	formMsgpack
	formBinary
	formText
)

type direction uint8

const (
	sending direction = iota
	receiving
)

// A plan is all that is known about a type. It never changes once published.
type plan struct {
	typ       reflect.Type
	form      [2]form     // by direction; they differ if only one half of a marshaler exists
	why       string      // the reason for formNone
	fault     [2]*Error   // by direction, the first formNone that the type leads to
	networked bool        // it is a struct, and a pointer to it is netid.Networked
	zeroer    bool        // it has an IsZero method
	zeroIsNil func() bool // set for marshalers

	key, elem *plan
	empty     reflect.Value // of a slice type: empty, but not nil

	fields   []field
	byName   map[string]int // index into fields
	asArray  bool
	optional bool // some field may be left out
}

type field struct {
	layout.Field
	plan  *plan
	label []byte // Name, encoded
}

var (
	timeType      = reflect.TypeFor[time.Time]()
	rawType       = reflect.TypeFor[Raw]()
	contentsType  = reflect.TypeFor[Contents]()
	errorType     = reflect.TypeFor[error]()
	objectType    = reflect.TypeFor[netid.Object]()
	networkedType = reflect.TypeFor[netid.Networked]()
)

var (
	plans      sync.Map // reflect.Type to *plan; a load takes no lock
	basicPlans [reflect.UnsafePointer + 1]*plan
)

func init() {
	for _, v := range []any{
		false, "", []byte{}, float32(0), float64(0),
		0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
	} {
		t := reflect.TypeOf(v)
		basicPlans[t.Kind()] = planOf(t)
	}
}

func planOf(t reflect.Type) *plan {
	if p := basicPlans[t.Kind()]; p != nil && p.typ == t {
		return p
	}
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	// Goroutines that race here build equal plans, and either will do.
	c := compiler{}
	root := c.compile(t)
	for _, p := range c {
		p.fault = [2]*Error{p.findFault(sending, map[*plan]bool{}), p.findFault(receiving, map[*plan]bool{})}
	}
	for _, p := range c {
		plans.LoadOrStore(p.typ, p)
	}
	return root
}

// refusal returns why the type cannot go in the direction, or nil if it can.
func (p *plan) refusal(dir direction) *Error {
	if f := p.fault[dir]; f != nil {
		return &Error{Reason: f.Reason, steps: slices.Clone(f.steps)}
	}
	return nil
}

func (p *plan) findFault(dir direction, seen map[*plan]bool) *Error {
	if seen[p] {
		return nil
	}
	seen[p] = true
	switch p.form[dir] {
	case formNone:
		return failf("%v cannot travel: %s", p.typ, p.why)
	case formPointer:
		return p.elem.findFault(dir, seen)
	case formMap:
		if err := p.key.findFault(dir, seen); err != nil {
			return err.at(stepKey)
		}
		fallthrough
	case formSlice, formArray:
		if err := p.elem.findFault(dir, seen); err != nil {
			return err.at(stepElem)
		}
	case formStruct:
		for i := range p.fields {
			if err := p.fields[i].plan.findFault(dir, seen); err != nil {
				return err.atField(&p.fields[i])
			}
		}
	default:
	}
	return nil
}

// A compiler holds the plans under construction, which may refer to each other.
type compiler map[reflect.Type]*plan

func (c compiler) compile(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	if p, ok := c[t]; ok {
		return p
	}
	p := &plan{typ: t, networked: isNetworked(t), zeroer: t.Implements(reflect.TypeFor[zeroer]())}
	c[t] = p
	if f := specialForm(t); f != formNone {
		p.form = [2]form{f, f}
		return p
	}
	p.form = marshalerForms(t)
	p.zeroIsNil = sync.OnceValue(p.encodesZeroAsNil)
	if slices.Contains(p.form[:], formNone) {
		byKind := c.compileKind(p)
		for dir, f := range p.form {
			if f == formNone {
				p.form[dir] = byKind
			}
		}
	}
	return p
}

func isNetworked(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && reflect.PointerTo(t).Implements(networkedType)
}

// specialForm knows the types that come before marshalers and kinds.
func specialForm(t reflect.Type) form {
	switch {
	case t == timeType:
		return formTime
	case t == rawType:
		return formRaw
	case t == contentsType:
		return formContents
	case t.Kind() == reflect.Pointer && isNetworked(t.Elem()):
		return formObject
	default:
		return formNone
	}
}

const whyNotErrors = "it is an error; send its text or a code, or return it from the handler"

func (p *plan) refuse(why string) form {
	p.why = why
	return formNone
}

func (c compiler) compileKind(p *plan) form {
	t := p.typ
	switch t.Kind() {
	case reflect.Bool:
		return formBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return formInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return formUint
	case reflect.Float32:
		return formFloat32
	case reflect.Float64:
		return formFloat64
	case reflect.String:
		return formString
	case reflect.Slice:
		p.empty = reflect.MakeSlice(t, 0, 0)
		return c.compileList(p, formSlice, formBytes)
	case reflect.Array:
		return c.compileList(p, formArray, formByteArray)
	case reflect.Map:
		p.key, p.elem = c.compile(t.Key()), c.compile(t.Elem())
		return formMap
	case reflect.Struct:
		return c.compileStruct(p)
	case reflect.Pointer:
		if pointsNowhere(t) {
			return p.refuse("it is a cycle of pointers")
		}
		p.elem = c.compile(t.Elem())
		return formPointer
	case reflect.Interface:
		if t.Implements(errorType) && !t.Implements(networkedType) {
			return p.refuse(whyNotErrors)
		}
		return formInterface
	default:
		return p.refuse(fmt.Sprintf("MessagePack has no %v", t.Kind()))
	}
}

func (c compiler) compileList(p *plan, ofValues, ofBytes form) form {
	if p.elem = c.compile(p.typ.Elem()); p.elem.typ.Kind() == reflect.Uint8 {
		return ofBytes
	}
	return ofValues
}

// pointsNowhere spots the likes of "type P *P".
func pointsNowhere(t reflect.Type) bool {
	var seen []reflect.Type
	for ; t.Kind() == reflect.Pointer; t = t.Elem() {
		if slices.Contains(seen, t) {
			return true
		}
		seen = append(seen, t)
	}
	return false
}

var layoutRules = layout.Rules{
	Local: func(t reflect.Type) bool { return t == objectType },
	Opaque: func(t reflect.Type) bool {
		if t.Kind() == reflect.Pointer && specialForm(t) == formNone {
			t = t.Elem()
		}
		return specialForm(t) != formNone || marshalerForms(t) != [2]form{}
	},
}

func (c compiler) compileStruct(p *plan) form {
	s, err := layoutRules.Of(p.typ)
	if err != nil {
		return p.refuse(err.Error())
	}
	if len(s.Fields) == 0 && s.Hidden {
		if reflect.PointerTo(p.typ).Implements(errorType) {
			return p.refuse(whyNotErrors)
		}
		return p.refuse("it has no exported fields; export some, or give it a marshaler and an unmarshaler")
	}
	p.asArray, p.byName = s.AsArray, map[string]int{}
	for i, f := range s.Fields {
		p.fields = append(p.fields, field{f, c.compile(f.Type), wire.AppendString(nil, f.Name)})
		p.optional = p.optional || f.OmitEmpty || f.Indirect
		p.byName[f.Name] = i
		if _, taken := p.byName[f.Alias]; f.Alias != "" && !taken {
			p.byName[f.Alias] = i
		}
	}
	return formStruct
}
