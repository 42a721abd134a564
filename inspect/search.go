package inspect

import (
	"slices"
	"strings"

	"github.com/farcall/farcall/replica"
)

// The most bytes of values that an outline keeps for the filter: of one node, and
// of all. Once it has that many, each further node gets only maxSummary.
const (
	maxSearched      = 4000
	maxTotalSearched = 32 << 20
)

// An index makes the texts of an outline's nodes that the filter searches.
type index struct {
	size   int
	cut    int               // how many nodes have values that are not searched
	fields map[string]string // for each type, a line with the name of each field
}

// A nodeText has a line "Type.Field: value" for each field of a node's head and
// items, as far as there is room. The names of types and fields are never left out.
type nodeText struct {
	values string
	names  []string // of the types whose values are not all there
}

func (ix *index) textOf(state replica.NodeState) nodeText {
	var text nodeText
	values := valueWriter{limit: maxSearched}
	if ix.size > maxTotalSearched {
		values.limit = maxSummary
	}
	for _, object := range state.Objects {
		for _, field := range object.Fields {
			if !values.full() {
				values.member(object.Type+"."+field.Name, field.Value)
				values.WriteByte('\n')
			}
		}
		if values.full() || len(object.Fields) == 0 {
			if names := ix.namesOf(object); !slices.Contains(text.names, names) {
				text.names = append(text.names, names)
			}
		}
	}
	if values.full() {
		ix.cut++
	}
	text.values = strings.Clone(values.text())
	ix.size += len(text.values)
	return text
}

// namesOf returns one string for all objects of a type.
func (ix *index) namesOf(object replica.ObjectState) string {
	if _, known := ix.fields[object.Type]; !known {
		lines := []string{printable(object.Type, maxLabel)}
		for _, field := range object.Fields {
			lines = append(lines, printable(object.Type+"."+field.Name, maxLabel))
		}
		if ix.fields == nil {
			ix.fields = map[string]string{}
		}
		ix.fields[object.Type] = strings.Join(lines, "\n")
	}
	return ix.fields[object.Type]
}

// shownTexts returns what the node's row shows.
func (n *node) shownTexts() []string {
	texts := []string{n.Type, n.Summary, hashed(uint64(n.ID)), n.OwnerName}
	if n.OwnerConn != 0 {
		texts = append(texts, hashed(n.OwnerConn))
	}
	return texts
}

func (n *node) matches(q query) bool {
	return len(q.words) == 0 || q.matches(slices.Concat(n.shownTexts(), []string{n.text.values}, n.text.names)...)
}

// found returns the first line that explains a match which the node's row does not show, or "".
func (n *node) found(q query) string {
	for _, word := range q.words {
		one := query{words: []string{word}}
		if one.matches(n.shownTexts()...) {
			continue
		}
		for line := range strings.SplitSeq(n.text.values+"\n"+strings.Join(n.text.names, "\n"), "\n") {
			if one.matches(line) {
				return cut(line, maxSummary)
			}
		}
	}
	return ""
}
