package replica

import "github.com/farcall/farcall/replica/internal/shadow"

// A pace says when Tick scans an object. It repeats what the object's node
// knows, so that scanning a busy world touches no node.
type pace uint8

const (
	everyTick pace = iota
	whenDue
	once
)

// A watcher is a client that has an object.
type watcher struct {
	slot   int32
	handle uint32
}

// wake has the next Tick scan n, and later ones unless it is dormant.
func (s *server) wake(n *Node) {
	for _, o := range n.objects {
		o.pace = once
		if !o.listed {
			o.listed, s.awake = true, append(s.awake, o)
		}
	}
}

func (s *server) scanAwake() {
	kept := 0
	for i, o := range s.awake {
		if o.gone {
			continue
		}
		if o.pace == everyTick || s.isDue(o) {
			s.scanObject(o)
		}
		if o.listed {
			if kept != i {
				s.awake[kept] = o
			}
			kept++
		}
	}
	clear(s.awake[kept:])
	s.awake = s.awake[:kept]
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
	if o.pace, o.listed = everyTick, !n.dormant; n.interval > 0 {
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
		s.feeds.list[w.slot].dirty.Add(int(w.handle))
	}
}

// resend has the next scan of o count field i as changed.
func (s *server) resend(o *object, i int) {
	o.shadow.Touch(i)
	s.wake(o.node)
}
