package replica

import (
	"bytes"

	"github.com/farcall/farcall/replica/internal/shadow"
)

// A pace says when Tick scans an object.
type pace uint8

const (
	everyTick pace = iota
	whenDue
	once
)

// An awake object is one that Tick looks at. If it is scanned in every Tick and
// can be compared in one piece, that is done from here: finding such an object
// unchanged touches nothing but its own memory and the copy.
type awake struct {
	live, copied []byte // nil if the object must be asked
	object       *object
}

// A watcher is a client that has an object.
type watcher struct {
	slot   int32
	handle uint32
}

// wake has the next Tick scan n, and later ones unless it is dormant.
func (s *server) wake(n *Node) {
	for _, o := range n.objects {
		if o.pace = once; o.listed {
			s.awake[o.place].live = nil
		} else {
			o.listed, o.place, s.awake = true, len(s.awake), append(s.awake, awake{object: o})
		}
	}
}

// unlist stops Tick from looking at o, and puts the last awake object in its place.
func (s *server) unlist(o *object) {
	if !o.listed {
		return
	}
	last := len(s.awake) - 1
	s.awake[o.place] = s.awake[last]
	s.awake[o.place].object.place = o.place
	s.awake[last], s.awake, o.listed = awake{}, s.awake[:last], false
}

func (s *server) scanAwake() {
	for i := 0; i < len(s.awake); i++ {
		a := &s.awake[i]
		switch o := a.object; {
		case a.live != nil:
			if !bytes.Equal(a.live, a.copied) {
				s.scanObject(o)
			}
		case o.pace == everyTick:
			s.scanObject(o)
		case s.isDue(o):
			if s.scanObject(o); o.node.dormant {
				s.unlist(o)
				i--
			} else if o.pace == everyTick {
				a.live, a.copied = o.shadow.Flat()
			}
		}
	}
}

// isDue reports whether o is to be scanned now, and settles its pace.
func (s *server) isDue(o *object) bool {
	n := o.node
	if o.pace == whenDue && n.dueAt != s.version && s.now.Before(n.due) {
		return false
	}
	if n.dueAt != s.version {
		// Counting from when it was due keeps the rate, though ticks do not fall on the interval.
		if n.due = n.due.Add(n.interval); o.pace == once || !n.due.After(s.now) {
			n.due = s.now.Add(n.interval)
		}
		n.dueAt, n.scanned = s.version, true
	}
	if o.pace = everyTick; n.interval > 0 {
		o.pace = whenDue
	}
	return true
}

func (s *server) scan(n *Node) {
	n.scanned = true
	for _, o := range n.objects {
		s.scanObject(o)
	}
}

func (s *server) scanObject(o *object) {
	result := s.world.scanner.Scan(&o.shadow, s.version)
	if result&shadow.RefsChanged != 0 {
		s.world.track(o)
	}
	if result != 0 {
		s.markDirty(o)
	}
}

func (s *server) markDirty(o *object) {
	for _, w := range o.watchers {
		s.dirty[w.slot].Add(int(w.handle))
	}
}

// resend has the next scan of o count field i as changed.
func (s *server) resend(o *object, i int) {
	o.shadow.Touch(i)
	s.wake(o.node)
}
