package replica

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shadow"
)

// loadVersion is the version of a client's load-time values. A server's are all later.
const loadVersion = 1

type loading struct{ nodes []*Node }

// loadState is what a load-time node was when loading ended.
type loadState struct {
	version uint64 // on a server
	entry   loadEntry
}

// Load runs load, in which [World.Spawn] makes load-time nodes: those that both
// ends can build for themselves, such as a level's doors. Server and client must
// spawn the same types in the same order, with the same values in the fields that
// have no condition, or the client is refused. The nodes then have the same IDs
// at both ends, and only what changes afterwards is sent.
//
// A client loads before it first polls a connection, and a server before the
// first client joins. If load fails, the nodes that it spawned are despawned.
func (w *World) Load(load func() error) error {
	switch {
	case w.loading != nil:
		return errors.New("replica: Load was called inside Load")
	case w.sealed:
		return errors.New("replica: the load table has been compared with the other end; call Load before the first Poll or Tick")
	}
	l, firstID := &loading{}, w.loadIDs
	w.loading = l
	err := func() error {
		defer func() { w.loading = nil }()
		return load()
	}()
	for _, n := range l.nodes {
		if err != nil || n.kind == LocalNode {
			n.Despawn()
		}
	}
	if err != nil {
		w.loadIDs = firstID
		return err
	}
	first := len(w.loaded)
	for _, n := range l.nodes {
		if n.kind == LoadTimeNode && !n.gone {
			n.loadIndex, w.loaded = len(w.loaded), append(w.loaded, n)
		}
	}
	for _, n := range w.loaded[first:] {
		err = errors.Join(err, w.finishLoading(n))
	}
	return errors.Join(err, w.takeScanErrors())
}

func (w *World) finishLoading(n *Node) error {
	n.load = &loadState{version: loadVersion, entry: loadEntry{Parent: -1}}
	if n.parent != nil {
		n.load.entry.Parent = n.parent.loadIndex
	}
	if s := w.server; s != nil {
		s.version++
		s.scan(n)
		n.load.version, n.restated = s.version, n.owner != nil
	}
	var checksum uint32
	for _, o := range n.objects {
		if w.server == nil {
			w.scanner.Scan(&o.shadow, loadVersion)
		}
		var values bitio.Writer
		o.shadow.Write(&values, &shadow.Delta{Version: n.load.version, Audience: schema.Present, Names: fixedNames{w}})
		checksum = crc32.Update(checksum, crc32.IEEETable, binary.BigEndian.AppendUint64(nil, uint64(o.id)))
		checksum = crc32.Update(checksum, crc32.IEEETable, values.Bytes())
		n.load.entry.Types = append(n.load.entry.Types, o.typ.index)
		if w.server == nil {
			o.loaded = values.Bytes()
			if err := w.mirror.restore(o, false); err != nil {
				return fmt.Errorf("replica: load: %w", err)
			}
		}
	}
	n.load.entry.Checksum = checksum
	return nil
}

// fixedNames knows the objects that both ends have before they connect.
type fixedNames struct{ world *World }

func (f fixedNames) Knows(id netid.ID) bool {
	o := f.world.objects[id]
	return o != nil && o.node.kind == LoadTimeNode || o == nil && id != 0 && id <= netid.MaxFixedID
}

func (fixedNames) ArrivedAfter(netid.ID, uint64) bool { return false }

func (f fixedNames) WriteRef(w *bitio.Writer, id netid.ID) { writeRefID(w, id, f.Knows(id)) }

func (w *World) loadTable() []loadEntry {
	table := make([]loadEntry, len(w.loaded))
	for i, n := range w.loaded {
		table[i] = n.load.entry
	}
	return table
}

// matchLoadTable returns the first difference between w's load table and a client's.
func (w *World) matchLoadTable(table []loadEntry, types []*schema.Type) error {
	own := w.schemas()
	for i := range max(len(w.loaded), len(table)) {
		here, there := "missing", "missing"
		if i < len(w.loaded) {
			here = w.loaded[i].load.entry.describe(own)
		}
		if i < len(table) {
			there = table[i].describe(types)
		}
		switch {
		case here != there:
			return fmt.Errorf("load-time node %d is %.200s on the server and %.200s on the client", i, here, there)
		case w.loaded[i].load.entry.Parent != table[i].Parent:
			return fmt.Errorf("load-time node %d, %s, has another parent on the client", i, here)
		case w.loaded[i].load.entry.Checksum != table[i].Checksum:
			return fmt.Errorf("load-time node %d, %s, was loaded with other values or IDs on the client", i, here)
		}
	}
	return nil
}

func (e *loadEntry) describe(types []*schema.Type) string {
	if len(e.Types) == 0 || len(e.Types) > 1<<16 || slices.Min(e.Types) < 0 || slices.Max(e.Types) >= len(types) {
		return "malformed"
	}
	names := make([]string, len(e.Types))
	for i, index := range e.Types {
		names[i] = types[index].Name
	}
	return "a " + strings.Join(names, " with a ")
}
