package shadow

import (
	"errors"
	"slices"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shape"
)

// maxStaged bounds the parts and references of one Update.
const maxStaged = 4 << 20

var (
	errAge     = errors.New("a field is older than the world")
	errRefs    = errors.New("a value lists references that it does not use")
	errLength  = errors.New("a list has an impossible length")
	errMissing = errors.New("a list grew without its new elements")
	errMembers = errors.New("a struct came without all of its members")
	errStaged  = errors.New("an update has too many parts")
)

// An Update is what one Delta wrote, read but not yet applied, so that it can
// be applied whole or not at all. It can be used again and again.
type Update struct {
	changes []change
	pieces  []piece
	bits    bitio.Writer
	refs    []netid.ID
	text    []byte
}

// A change is to a field, or to a member of the Struct whose change it follows.
type change struct {
	index         int // of the field or member
	next          int // the first change after this one and its members'
	at            uint64
	exists, whole bool
	length        int
	from, to      int // in pieces
}

// A piece is a Single's value, a List's run, or a Map's key or value.
type piece struct {
	index           int32 // of a run
	bits, len       int32
	refs, refsCount int32
	dead            bool // a key that no value follows
}

// Read parses the fields of an object of type t, written at the version.
func (u *Update) Read(r *bitio.Reader, t *schema.Type, version uint64, readRef func(*bitio.Reader) netid.ID) {
	if cap(u.changes)+cap(u.pieces)+cap(u.refs)+u.bits.Len()/64 > 1<<16 {
		*u = Update{}
	}
	u.changes, u.pieces, u.refs = u.changes[:0], u.pieces[:0], u.refs[:0]
	u.bits.Reset()
	for i := range t.Fields {
		if t.Fields[i].Absent || !r.Bool() {
			continue
		}
		age := r.Count()
		if age >= version {
			r.Fail(errAge)
		}
		u.readChange(r, &t.Fields[i], change{index: i, at: version - age}, readRef)
	}
}

func (u *Update) readChange(r *bitio.Reader, def *schema.Field, c change, readRef func(*bitio.Reader) netid.ID) {
	place := len(u.changes)
	u.changes, c.from = append(u.changes, c), len(u.pieces)
	switch def.Layout {
	case schema.Single:
		u.readPiece(r, &def.Value, 1, readRef)
	case schema.Struct:
		c.exists = true
		for i := range def.Members {
			if r.Bool() {
				u.readChange(r, &def.Members[i], change{index: i}, readRef)
			}
		}
	default:
		c.exists = r.Bool()
		if c.exists {
			u.readParts(r, def, &c, readRef)
		}
	}
	if def.Len > 0 && c.length != def.Len {
		r.Fail(errLength)
	}
	c.to, c.next = len(u.pieces), len(u.changes)
	u.changes[place] = c
}

func (u *Update) readParts(r *bitio.Reader, def *schema.Field, c *change, readRef func(*bitio.Reader) netid.ID) {
	if def.Layout == schema.Map {
		for c.whole = r.Bool(); r.Bool(); {
			key := u.readPiece(r, def.Key, 1, readRef)
			key.dead = !r.Bool()
			if !key.dead {
				u.readPiece(r, &def.Value, 1, readRef)
			}
		}
		return
	}
	c.length = r.Upto(MaxFieldSize)
	run := def.Run()
	runs := (c.length + run - 1) / run
	for next := 0; r.Bool(); next++ {
		next += r.Upto(runs - next - 1)
		u.readPiece(r, &def.Value, min(run, c.length-next*run), readRef).index = int32(next)
	}
}

// readPiece reads count values that share a list of references.
func (u *Update) readPiece(r *bitio.Reader, s *shape.Shape, count int, readRef func(*bitio.Reader) netid.ID) *piece {
	if len(u.pieces) >= maxStaged {
		r.Fail(errStaged)
	}
	p := piece{refs: int32(len(u.refs))}
	if s.Refs {
		p.refsCount = int32(r.Upto(min(r.Left(), maxStaged-len(u.refs))))
		for range p.refsCount {
			u.refs = append(u.refs, readRef(r))
		}
	}
	start, unused := *r, int(p.refsCount)
	for range count {
		unused = s.Skip(r, unused)
	}
	if unused != 0 {
		r.Fail(errRefs)
	}
	if r.Err() == nil {
		u.bits.Align()
		p.bits, p.len = int32(u.bits.Len()/8), int32(start.Left()-r.Left())
		start.Copy(&u.bits, int(p.len))
	}
	u.pieces = append(u.pieces, p)
	return &u.pieces[len(u.pieces)-1]
}

func (u *Update) value(p piece) *shape.Value {
	return &shape.Value{Bits: u.bits.Bytes()[p.bits:][:(p.len+7)/8], Len: int(p.len), Refs: u.refs[p.refs:][:p.refsCount]}
}

// Apply takes from u, which was read without error, the fields that are newer
// than o's, and appends their indices to changed.
func (o *Object) Apply(u *Update, changed []int) ([]int, error) {
	for place := 0; place < len(u.changes); place = u.changes[place].next {
		c := &u.changes[place]
		f := &o.fields[c.index]
		if c.at <= f.at {
			continue
		}
		if err := f.apply(u, &o.Type.Fields[c.index], place); err != nil {
			o.Zero(c.index, f.at) // half a value must not be stored later
			return changed, err
		}
		f.at = c.at
		changed = append(changed, c.index)
	}
	return changed, nil
}

// apply takes the change that has the place in u.
func (f *field) apply(u *Update, def *schema.Field, place int) error {
	c := &u.changes[place]
	pieces := u.pieces[c.from:c.to]
	if def.Layout == schema.Single {
		f.value.Set(u.value(pieces[0]))
		return nil
	}
	if f.parts == nil || c.whole || !c.exists {
		f.parts = &parts{}
	}
	f.parts.exists = c.exists
	switch def.Layout {
	case schema.List:
		return f.parts.applyRuns(u, pieces, c.length, def.Run())
	case schema.Map:
		f.parts.applyEntries(u, pieces)
		return nil
	default:
		return f.parts.applyMembers(u, def, place)
	}
}

func (p *parts) applyMembers(u *Update, def *schema.Field, place int) error {
	missing := len(def.Members) - len(p.members)
	if missing > 0 {
		p.members = make([]field, missing)
	}
	for m := place + 1; m < u.changes[place].next; m = u.changes[m].next {
		i := u.changes[m].index
		if err := p.members[i].apply(u, &def.Members[i], m); err != nil {
			return err
		}
		missing--
	}
	if missing > 0 {
		return errMembers
	}
	return nil
}

func (p *parts) applyRuns(u *Update, pieces []piece, length, run int) error {
	// Indices rise, so the new runs are all there if the first is in its place.
	if added := (length+run-1)/run - len(p.items); added > 0 {
		if added > len(pieces) || int(pieces[len(pieces)-added].index) != len(p.items) {
			return errMissing
		}
	}
	p.resize(length, run)
	for _, piece := range pieces {
		p.items[piece.index].value.Set(u.value(piece))
		p.recordRun(int(piece.index))
	}
	return nil
}

func (p *parts) applyEntries(u *Update, pieces []piece) {
	for len(pieces) > 0 {
		key := u.value(pieces[0])
		p.recordKey(key)
		u.text = appendKey(u.text[:0], key)
		i, known := p.index[string(u.text)]
		if pieces[0].dead {
			if known {
				p.remove(i)
			}
			pieces = pieces[1:]
			continue
		}
		if !known {
			i = len(p.items)
			p.add(u.text, key)
		}
		p.items[i].value.Set(u.value(pieces[1]))
		pieces = pieces[2:]
	}
}

// Zero takes field i's value away at the version.
func (o *Object) Zero(i int, version uint64) { o.fields[i] = field{at: version} }

// Forget reports whether field i refers to an object that has left, and makes those references nil:
// the ID may come back as another object's. It drops the entries that have the object in their key,
// of which the server says no more.
func (o *Object) Forget(i int, gone func(netid.ID) bool) (referred bool) {
	return o.fields[i].forget(&o.Type.Fields[i], gone)
}

func (f *field) forget(def *schema.Field, gone func(netid.ID) bool) (referred bool) {
	if !def.Refs() {
		return false
	}
	if def.Layout == schema.Struct && f.parts != nil {
		for i := range f.parts.members {
			referred = f.parts.members[i].forget(&def.Members[i], gone) || referred
		}
		return referred
	}
	if def.Layout == schema.Map && f.parts != nil {
		referred = f.parts.dropKeys(gone)
	}
	for v := range f.values() {
		for i, id := range v.Refs {
			if gone(id) {
				v.Refs[i], referred = 0, true
			}
		}
	}
	return referred
}

// dropKeys removes a Map's entries whose key refers to an object that has left, and reports whether there were any.
func (p *parts) dropKeys(gone func(netid.ID) bool) bool {
	before := len(p.items)
	for i := before - 1; i >= 0; i-- {
		if slices.ContainsFunc(p.items[i].key.Refs, gone) {
			p.remove(i)
		}
	}
	return len(p.items) < before
}
