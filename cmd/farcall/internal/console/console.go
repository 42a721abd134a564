// Package console prints text that may have come from the network, without
// letting a terminal interpret any of it.
package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"
)

// A Stream prints whole lines, escaped. It is for one goroutine at a time.
type Stream struct {
	w   io.Writer
	err error
}

// New returns a Stream that prints to w.
func New(w io.Writer) *Stream { return &Stream{w: w} }

// Err returns the first failure to print. Nothing is printed after one.
func (s *Stream) Err() error { return s.err }

func (s *Stream) write(text string) {
	if s.err == nil {
		_, s.err = io.WriteString(s.w, text)
	}
}

// Linef prints exactly one line, whatever the arguments hold.
func (s *Stream) Linef(format string, args ...any) {
	s.write(escape(fmt.Sprintf(format, args...)) + "\n")
}

// Lines prints text whose line breaks are the program's own.
func (s *Stream) Lines(text string) {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		lines.WriteString(escape(strings.TrimSuffix(line, "\n")) + "\n")
	}
	s.write(lines.String())
}

// Table prints a line for each row, with the columns aligned.
func (s *Stream) Table(rows [][]string) {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a strings.Builder cannot fail
	s.write(table.String())
}

// JSON prints v as one line of JSON.
func (s *Stream) JSON(v any) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil && s.err == nil {
		s.err = err
	}
	s.Lines(line.String())
}

// escape spells out what is not printable: control characters, those that change
// the direction of text, and bytes that are not UTF-8. A character is spelled as
// in JSON, so that escaping a line of JSON does not change its meaning.
func escape(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case strconv.IsPrint(r):
			out.WriteString(text[:size])
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return out.String()
}
