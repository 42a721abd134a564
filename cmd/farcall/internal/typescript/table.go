package typescript

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/farcall/farcall/internal/guide"
)

const (
	// maxInline is the longest text that is written where it is used. A longer one gets a name.
	maxInline = 120
	// maxTuple is the longest array whose length is part of its type.
	maxTuple = 16
	maxDepth = 1000
)

var plainTypes = map[guide.Kind]string{
	guide.Bool: "boolean", guide.Number: "number", guide.Int64: "Integer", guide.String: "string",
	guide.Bytes: "Uint8Array", guide.Text: "Uint8Array | string", guide.Time: "Date",
}

// A table writes the types of one list.
type table struct {
	*module
	types []guide.Type
	texts map[guide.Index]string
	open  map[guide.Index]bool // those that are being written
}

func (m *module) newTable(types []guide.Type) *table {
	return &table{m, types, map[guide.Index]string{}, map[guide.Index]bool{}}
}

func (t *table) method(name string, f guide.Func) string {
	params, fixed := make([]string, len(f.Params)), len(f.Params)
	if f.Variadic {
		fixed--
	}
	for i, index := range f.Params {
		switch {
		case i >= fixed:
			params[i] = "...rest: " + arrayOf(t.text(index))
		case i >= fixed-f.Optional:
			params[i] = fmt.Sprintf("arg%d?: %s", i+1, t.text(index))
		default:
			params[i] = fmt.Sprintf("arg%d: %s", i+1, t.text(index))
		}
	}
	result := "void"
	if f.Result != 0 {
		result = t.text(f.Result)
	}
	return property(name) + "(" + strings.Join(params, ", ") + "): " + result
}

// text returns what stands for a type where it is used, and declares it if that is a name.
func (t *table) text(index guide.Index) string {
	switch {
	case index < 1 || int(index) > len(t.types):
		t.err = fmt.Errorf("it refers to type %d of %d", index, len(t.types))
		return "never"
	case len(t.open) > maxDepth:
		t.err = errors.New("its types are nested too deep")
		return "never"
	case t.texts[index] != "":
	case t.open[index]: // it contains itself, so it needs its name early
		t.texts[index] = t.names.take(t.types[index-1].Name)
	default:
		t.open[index] = true
		text := t.spell(&t.types[index-1])
		delete(t.open, index)
		t.texts[index] = t.settle(index, text)
	}
	return t.texts[index]
}

// settle decides whether a type that has been spelled out goes by a name.
func (t *table) settle(index guide.Index, text string) string {
	typ, identifier := &t.types[index-1], t.texts[index]
	isStruct := typ.Kind == guide.Struct
	same := [2]string{typ.Name, text}
	switch {
	case identifier != "":
	case t.byText[same] != "":
		return t.byText[same]
	case len(text) <= maxInline && (typ.Name == "" || !isStruct && typ.Kind != guide.Tuple):
		return text
	default:
		identifier = t.names.take(typ.Name)
	}
	t.byText[same] = identifier
	t.declare(identifier, text, isStruct)
	return identifier
}

func (t *table) spell(typ *guide.Type) string {
	switch typ.Kind {
	case guide.Ref:
		return t.spellRef(typ.Name) + " | null"
	case guide.Nullable:
		return strings.TrimSuffix(t.text(typ.Elem), " | null") + " | null"
	case guide.List:
		if typ.Len > 0 && typ.Len <= maxTuple {
			return "[" + strings.Join(slices.Repeat([]string{t.text(typ.Elem)}, typ.Len), ", ") + "]"
		}
		return arrayOf(t.text(typ.Elem))
	case guide.Stream:
		return "AsyncIterable<" + t.text(typ.Elem) + ">"
	case guide.Entries:
		return "Map<" + t.text(typ.Key) + ", " + t.text(typ.Elem) + ">"
	case guide.Map:
		return spellMap(t.text(typ.Key), t.text(typ.Elem))
	case guide.Struct, guide.Tuple:
		return t.spellStruct(typ)
	}
	if text, ok := plainTypes[typ.Kind]; ok {
		t.uses[typ.Kind] = true
		return text
	}
	return "unknown"
}

func (t *table) spellRef(goName string) string {
	switch {
	case goName == "":
		return "object"
	case t.objects[goName] != "":
		return t.objects[goName]
	default:
		t.uses[guide.Ref] = true
		return "Ref"
	}
}

// spellMap writes a map in MessagePack, which arrives as a plain object if all its keys are strings, or it has none.
func spellMap(key, element string) string {
	record := "{ [key: string]: " + element + " }"
	switch key {
	case "string":
		return record
	case "unknown":
		return "Map<unknown, " + element + "> | " + record
	default:
		return "Map<" + key + ", " + element + "> | Record<string, never>"
	}
}

func (t *table) spellStruct(typ *guide.Type) string {
	members := make([]string, len(typ.Members))
	for i, m := range typ.Members {
		switch {
		case typ.Kind == guide.Tuple:
			members[i] = t.text(m.Type)
		case m.Omissible:
			members[i] = property(m.Name) + "?: " + t.text(m.Type)
		default:
			members[i] = property(m.Name) + ": " + t.text(m.Type)
		}
	}
	if typ.Kind == guide.Tuple {
		return "[" + strings.Join(members, ", ") + "]"
	}
	return block(members)
}

func arrayOf(element string) string {
	if strings.Contains(element, " | ") {
		return "(" + element + ")[]"
	}
	return element + "[]"
}
