package sender

import (
	"bytes"
	"time"

	"github.com/farcall/farcall/replica/internal/interest"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/shadow"
)

// A scanner finds the objects that have changed, and marks them dirty for their watchers.
type scanner struct {
	hub        *hub
	awake      []awake
	paces      []pacing   // by object
	priorities []float32  // by object
	schedules  []schedule // by node
	entries    entries    // what this tick's scan has found, encoded
	changed    []*model.Object
	warmed     int
	// tickVersion is the version at which the latest Tick scanned.
	tickVersion uint64
}

const scanGroup = 32

// An awake object is one that Tick looks at. If it is scanned in every Tick and
// can be compared in one piece, that is done from here: finding such an object
// unchanged touches nothing but its own memory and the copy.
type awake struct {
	live, copied []byte // nil if the object must be asked
	object       *model.Object
}

// A pace says when Tick scans an object.
type pace uint8

const (
	asleep pace = iota
	once
	whenDue
	everyTick
)

type pacing struct {
	pace  pace
	place int32 // in scanner.awake, unless it is asleep
}

type schedule struct {
	interval time.Duration
	due      time.Duration
	dueAt    uint64 // the version at which it was last due
	dormant  bool
	scanned  bool
}

func (s *scanner) add(n *model.Node) {
	s.schedules = interest.Grow(s.schedules, n.Slot)
	s.schedules[n.Slot] = schedule{}
	for _, o := range n.Objects {
		s.paces, s.priorities = interest.Grow(s.paces, o.Slot), interest.Grow(s.priorities, o.Slot)
		s.priorities[o.Slot] = 1
		s.entries.add(o)
	}
	s.wake(n)
}

func (s *scanner) priorityOf(n *model.Node) float32 { return s.priorities[n.Head().Slot] }

// wake has the next Tick scan n, and later ones unless it is dormant.
func (s *scanner) wake(n *model.Node) {
	for _, o := range n.Objects {
		p := &s.paces[o.Slot]
		if p.pace == asleep {
			p.place = int32(len(s.awake))
			s.awake = append(s.awake, awake{})
		}
		p.pace, s.awake[p.place] = once, awake{object: o}
	}
}

// sleep stops Tick from looking at o, and puts the last awake object in its place.
func (s *scanner) sleep(o *model.Object) {
	p := &s.paces[o.Slot]
	if p.pace == asleep {
		return
	}
	last := len(s.awake) - 1
	moved := s.awake[last]
	s.awake[p.place] = moved
	s.paces[moved.object.Slot].place = p.place
	s.awake[last] = awake{}
	s.awake = s.awake[:last]
	p.pace = asleep
}

// scanAwake is a tick's scan.
func (s *scanner) scanAwake() {
	s.tickVersion = s.hub.clock.Version
	s.entries.reset()
	for i := 0; i < len(s.awake); i++ {
		a := &s.awake[i]
		if a.live != nil {
			if !bytes.Equal(a.live, a.copied) {
				s.found(a.object)
			}
			continue
		}
		o := a.object
		p := &s.paces[o.Slot]
		if p.pace == everyTick {
			s.scanAndEncode(o)
			continue
		}
		schedule := &s.schedules[o.Node.Slot]
		if !schedule.claim(&s.hub.clock, p.pace == once) {
			continue
		}
		s.scanAndEncode(o)
		switch {
		case schedule.dormant:
			s.sleep(o)
			i-- // another has taken its place
		case schedule.interval > 0:
			p.pace = whenDue
		default:
			p.pace = everyTick
			a.live, a.copied = o.Shadow.Flat()
		}
	}
	s.scanFound()
}

// found takes an object whose memory has changed. Such objects are scanned a group at a time.
func (s *scanner) found(o *model.Object) {
	s.changed = append(s.changed, o)
	if len(s.changed) == scanGroup {
		s.scanFound()
	}
}

func (s *scanner) scanFound() {
	s.warmed = s.warmObjects(s.changed)
	for _, o := range s.changed {
		s.scanAndEncode(o)
	}
	s.changed = interest.Empty(s.changed)
}

// claim reports whether the node is to be scanned in this tick, and if so, sets when it is next due.
func (s *schedule) claim(c *clock, woken bool) bool {
	switch {
	case s.dueAt == c.Version: // for another of its objects
		return true
	case !woken && c.now < s.due:
		return false
	}
	s.due += s.interval // counting from when it was due keeps the rate, though ticks do not fall on the interval
	if woken || s.due <= c.now {
		s.due = c.now + s.interval
	}
	s.dueAt, s.scanned = c.Version, true
	return true
}

func (s *scanner) scanAndEncode(o *model.Object) {
	if s.scanObject(o, s.hub.clock.Version) && len(s.hub.watchers.Of(o.Slot)) > 0 {
		s.entries.encode(o, s.hub.clock.Version)
	}
}

// scan scans n now, at the present version.
func (s *scanner) scan(n *model.Node) { s.scanAt(n, s.hub.clock.Version) }

// scanAt scans n now, and gives its changes the version.
func (s *scanner) scanAt(n *model.Node, version uint64) (changed bool) {
	s.schedules[n.Slot].scanned = true
	for _, o := range n.Objects {
		if s.scanPresent(o, version) {
			changed = true
		}
	}
	return changed
}

// dueNextTick reports whether the next Tick is sure to scan n.
func (s *scanner) dueNextTick(n *model.Node) bool {
	pace := s.paces[n.Head().Slot].pace
	return pace == once || pace == everyTick
}

// scanPresent scans o as it really is, though the world's watcher may have put it back in time.
func (s *scanner) scanPresent(o *model.Object, version uint64) (changed bool) {
	if watcher := s.hub.world.Watcher; watcher != nil {
		if done := watcher.Publishing(o.Value); done != nil {
			defer done()
		}
	}
	return s.scanObject(o, version)
}

// scanIfNew scans n if it has never been.
func (s *scanner) scanIfNew(n *model.Node) {
	if !s.schedules[n.Slot].scanned {
		s.scan(n)
	}
}

func (s *scanner) scanObject(o *model.Object, version uint64) (changed bool) {
	h := s.hub
	result := h.world.Scanner.Scan(&o.Shadow, version)
	if result&shadow.RefsChanged != 0 {
		h.world.References.Track(o)
	}
	if result != 0 {
		h.watchers.MarkDirty(o.Slot)
	}
	return result != 0
}
