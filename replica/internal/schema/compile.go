package schema

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/rawmem"
	"github.com/farcall/farcall/replica/internal/shape"
)

// longArray is the length above which an array is sent by element.
const longArray = 16

// A Listener hears of every notifying field.
type Listener interface{ ReplicatedEvent(field string) }

type compiler struct {
	typ      *Type
	rules    shape.Rules
	types    values.Types
	logger   *slog.Logger
	client   reflect.Type // the parameter of a custom condition
	adjacent bool         // the previous field in memory ended a span
}

// Compile describes the struct t. A custom condition takes a client. The
// logger, which may be nil, hears of fields that travel with a loss.
func Compile(name string, t, client reflect.Type, dialect *codec.Dialect, logger *slog.Logger) (*Type, error) {
	if t.Kind() != reflect.Struct || !reflect.PointerTo(t).Implements(reflect.TypeFor[netid.Networked]()) {
		return nil, fmt.Errorf("%s is not a struct that embeds netid.Object; name the struct, not a pointer to it", t)
	}
	c := compiler{typ: &Type{Name: name, Go: t}, rules: shape.RulesOf(dialect), types: values.Of(dialect), logger: logger, client: client}
	if err := c.addFields(t, nil, 0); err != nil {
		return nil, err
	}
	for i := range c.typ.Fields {
		f := &c.typ.Fields[i]
		if _, ok := narrow(shape.Required, f, f); !ok && !f.Optional {
			return nil, fmt.Errorf("field %s: a struct in it has only optional members; make the struct itself optional", f.Name)
		}
	}
	return c.typ, nil
}

func (c *compiler) addFields(t reflect.Type, path []int, offset int) error {
	for sf := range t.Fields() {
		index, from := append(slices.Clone(path), sf.Index[0]), offset+int(sf.Offset)
		tag, tagged := sf.Tag.Lookup("rep")
		var err error
		switch {
		case tagged && tag != "-":
			err = c.addField(sf, tag, Field{Name: sf.Name, Index: index, From: from, To: from + int(sf.Type.Size())})
		case !tagged && strings.Contains(" "+string(sf.Tag), " rep:"):
			err = errors.New("the tag is malformed; write it as `rep:\"option,option\"`")
		case !tagged && sf.Anonymous && sf.Type.Kind() == reflect.Struct:
			if err := c.addFields(sf.Type, index, from); err != nil {
				return err
			}
		case !tagged && sf.Anonymous && c.innerTag(sf.Type, map[reflect.Type]bool{}, true) != "":
			err = errors.New("it is an embedded pointer to a struct with rep tags; embed the struct by value")
		default:
			c.adjacent = false
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", sf.Name, err)
		}
	}
	return nil
}

func (c *compiler) addField(sf reflect.StructField, tag string, f Field) error {
	t := c.typ
	if !sf.IsExported() {
		return errors.New("it is tagged but not exported; start its name with a capital")
	}
	if t.Field(f.Name) >= 0 {
		return errors.New("two embedded structs replicate a field of this name; rename one")
	}
	if err := c.types.CheckReceived(sf.Type); err != nil {
		return fmt.Errorf("%w; change the type or remove the tag", err)
	}
	if inner := c.innerTag(sf.Type, map[reflect.Type]bool{}, false); inner != "" {
		return fmt.Errorf("the options on %s inside it would have no effect, as a tagged field is one property; put them on the field itself, or point to an object that is spawned (a member can only be optional, and not in an as_array struct)", inner)
	}
	packing := newPacking()
	if err := c.parseTag(&f, &packing, sf.Type, tag); err != nil {
		return err
	}
	if err := packing.lay(&f, c.rules, sf.Type); err != nil {
		return err
	}
	if err := f.check(c.rules); err != nil {
		return fmt.Errorf("%w; change the type or remove the tag", err)
	}

	c.types.Warn(c.logger, sf.Type)

	i := len(t.Fields)
	t.Fields = append(t.Fields, f)
	// A string's bytes never change, so its header stands for it.
	inSpan := (f.Layout == Single || f.Layout == Struct) && (f.Flat || f.Value.Kind == shape.String)
	switch {
	case !inSpan:
		t.Deep = append(t.Deep, i)
	case c.adjacent:
		last := &t.Spans[len(t.Spans)-1]
		last.To, last.Last = f.To, i
	default:
		t.Spans = append(t.Spans, Span{From: f.From, To: f.To, First: i, Last: i})
	}
	c.adjacent = inSpan
	return nil
}

func (f *Field) lay(rules shape.Rules, t reflect.Type, quant *shape.Shape) {
	switch k := t.Kind(); {
	case rules.Marshals(t):
	case k == reflect.Slice:
		f.Layout, t = List, t.Elem()
	case k == reflect.Array && t.Len() > longArray:
		f.Layout, f.Len, t = List, t.Len(), t.Elem()
	case k == reflect.Map:
		f.Layout, f.Key, t = Map, new(rules.Of(t.Key(), nil)), t.Elem()
	}
	f.Value, f.Flat = rules.Of(t, quant), rawmem.Flat(t)
	if f.Layout == Single && f.Value.Kind == shape.Struct {
		f.divide(rules, t, quant)
	}
}

// divide gives f, a struct of type t, the layout Struct if a collection is inside it.
func (f *Field) divide(rules shape.Rules, t reflect.Type, quant *shape.Shape) {
	members := make([]Field, len(f.Value.Members))
	for i := range members {
		sf, _ := t.FieldByName(f.Value.Members[i].Name)
		members[i] = Field{Name: sf.Name, Index: sf.Index, Withheld: !rules.Travels(sf), Optional: f.Value.Members[i].Optional}
		members[i].lay(rules, sf.Type, quant)
	}
	if slices.ContainsFunc(members, func(m Field) bool { return m.Layout != Single }) {
		f.compose(members)
	}
}

// check reports why a client could not read the field.
func (f *Field) check(rules shape.Rules) error {
	if f.Key != nil && f.Key.HasOptional() {
		return errors.New("a map's key has an optional member, without which two keys could be the same")
	}
	if f.Value.Has(shape.Quaternion) && f.Value.HasOptional() {
		return errors.New("a quaternion has an optional member")
	}
	err := rules.Check(&f.Value)
	if f.Key != nil {
		err = cmp.Or(err, rules.Check(f.Key))
	}
	for i := range f.Members {
		err = cmp.Or(err, f.Members[i].check(rules))
	}
	return err
}

// innerTag names a field inside t that has rep options. If embedded, t is
// looked into even if it points to a networked object, and an empty tag counts too.
func (c *compiler) innerTag(t reflect.Type, seen map[reflect.Type]bool, embedded bool) string {
	if seen[t] || !embedded && shape.IsRef(t) {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Map:
		return cmp.Or(c.innerTag(t.Key(), seen, embedded), c.innerTag(t.Elem(), seen, embedded))
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return c.innerTag(t.Elem(), seen, embedded)
	case reflect.Struct:
		for sf := range t.Fields() {
			if tag, ok := sf.Tag.Lookup("rep"); ok && (embedded || tag != "" && c.rules.Travels(sf) && !shape.IsOptional(t, sf)) {
				return t.Name() + "." + sf.Name
			}
			if c.rules.Travels(sf) {
				if name := c.innerTag(sf.Type, seen, false); name != "" {
					return name
				}
			}
		}
	}
	return ""
}

var conditionNames = map[string]Audience{"owner": Owner, "skipowner": NotOwner, "simulated": Simulated, "autonomous": Autonomous}

// parseTag applies the tag to f, and to the packing of its floats.
func (c *compiler) parseTag(f *Field, packing *packing, t reflect.Type, tag string) error {
	f.Needs = Present
	given := map[string]bool{}
	for option := range strings.SplitSeq(tag, ",") {
		option = strings.TrimSpace(option)
		key, value, _ := strings.Cut(option, "=")
		var err error
		switch {
		case option == "":
		case given[key] && key != "if":
			err = errors.New("it is given twice")
		case conditionNames[option] != 0:
			f.Needs |= conditionNames[option]
		case option == "initial":
			f.Initial, f.Live = true, f.Live|Never
		case option == "initialorowner":
			f.Initial, f.Live = true, f.Live|Owner
		case option == "optional":
			f.Optional = true
		case option == "always":
			f.Always = true
		case key == "if":
			err = c.addCondition(f, value)
		case key == "notify":
			err = c.addNotify(f, t, value)
		case key == "added" || key == "changed" || key == "removed":
			err = c.addElementMethod(f, t, key, value)
		case key == "quant" || key == "min" || key == "max" || key == "angle" || key == "quaternion":
			err = packing.set(key, value)
		default:
			err = errors.New("it is none of owner, skipowner, initial, initialorowner, simulated, autonomous, if=Method, optional, notify, notify=Method, always, added=Method, changed=Method, removed=Method, quant=STEP, min=N, max=N, angle=BITS and quaternion=BITS")
		}
		if err != nil {
			return fmt.Errorf("option %q: %w", option, err)
		}
		given[key] = true
	}
	f.Live |= f.Needs

	switch {
	case f.Needs.Meets(Owner|NotOwner) || f.Needs.Meets(Simulated|Autonomous) || f.Needs.Meets(NotOwner|Autonomous):
		return errors.New("no client can meet all of its conditions; remove one")
	case given["initial"] && given["initialorowner"]:
		return errors.New("it has both initial and initialorowner; remove one")
	case f.Always && !f.Notifies:
		return errors.New("always is about notifications; add notify=Method")
	}
	return nil
}

// method finds a method that has one of the signatures. The first is spelled out if it has none.
func (c *compiler) method(name, spelled string, in [][]reflect.Type, out ...reflect.Type) (reflect.Value, error) {
	receiver := reflect.PointerTo(c.typ.Go)
	m, ok := receiver.MethodByName(name)
	if !ok {
		return reflect.Value{}, fmt.Errorf("there is no exported method %q; declare func (*%s) %s", name, c.typ.Go.Name(), spelled)
	}
	for _, params := range in {
		if m.Type == reflect.FuncOf(append([]reflect.Type{receiver}, params...), out, false) {
			return m.Func, nil
		}
	}
	return reflect.Value{}, fmt.Errorf("method %s is a %s; declare it as func (*%s) %s", name, m.Type, c.typ.Go.Name(), spelled)
}

func (c *compiler) addNotify(f *Field, t reflect.Type, name string) (err error) {
	f.Notifies = true
	if name == "" {
		_, err = c.method("ReplicatedEvent", "ReplicatedEvent(field string), or write notify=Method", [][]reflect.Type{{reflect.TypeFor[string]()}})
		return err
	}
	f.Notify, err = c.method(name, fmt.Sprintf("%s(old %s), or with no parameter", name, t), [][]reflect.Type{{t}, {}})
	return err
}

func (c *compiler) addCondition(f *Field, name string) error {
	i := slices.Index(c.typ.ConditionNames, name)
	if i < 0 {
		m, err := c.method(name, fmt.Sprintf("%s(%s) bool", name, c.client), [][]reflect.Type{{c.client}}, reflect.TypeFor[bool]())
		if err != nil {
			return err
		}
		i = len(c.typ.ConditionNames)
		c.typ.ConditionNames, c.typ.Conditions = append(c.typ.ConditionNames, name), append(c.typ.Conditions, m)
	}
	if FirstCustom<<i == 0 {
		return fmt.Errorf("a type can have at most %d condition methods; let fields share one", i)
	}
	f.Needs |= FirstCustom << i
	return nil
}
