package replica

import (
	"fmt"
	"reflect"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/rpc3"
)

// About the memory that a client spends on an object, on each of its fields, and on a handle.
const (
	objectCost = 1024
	fieldCost  = 112
	handleCost = 32
)

// opsPerObject is more than a batch needs for one object.
const opsPerObject = 8

// applying is the state of a batch that is being applied.
type applying struct {
	*mirror
	r       *bitio.Reader
	arrived []*Node
	moved   []*Node
	leaving []*Node
	synced  bool
}

func (m *mirror) onSync(caller *rpc3.Caller, data []byte, more bool) {
	if m.isServer(caller) {
		m.takeBatches(data, more)
	}
}

func (m *mirror) takeBatches(data []byte, more bool) {
	if len(m.partial)+len(data) > maxBatches {
		m.fail(fmt.Errorf("a batch is larger than %d MiB", maxBatches>>20))
		return
	}
	m.world.counts.ReliableBytes += uint64(len(data))
	if more || m.partial != nil {
		m.partial = append(m.partial, data...)
		if data = m.partial; more {
			return
		}
		m.partial = nil
	}
	for r := bitio.NewReader(data); r.Left() > 0 && !m.failed; r.Align() {
		batch := applying{mirror: m, r: &r}
		if batch.read(); r.Err() != nil {
			m.fail(fmt.Errorf("batch %d: %w", m.version, r.Err()))
			return
		}
		batch.finish()
	}
	if m.batches >= ackEvery {
		m.acknowledge()
	}
}

func (b *applying) read() {
	r := b.r
	if b.readClock(r); b.version <= max(b.confirmed, loadVersion) {
		r.Fail(errors.New("it is no newer than the last"))
	}
	for ops := 0; ; ops++ {
		if ops > opsPerObject*(len(b.world.objects)+len(b.world.loaded)+1) {
			r.Fail(errors.New("it repeats itself"))
		}
		switch op(r.Bits(opBits)) {
		case opEnd:
			b.checkHierarchy()
			return
		case opSpawn:
			b.spawn()
		case opBind:
			b.bindLoaded()
		case opOwner:
			if n := b.node(); n != nil {
				b.setOwner(n, r.Count(), r.Bool())
			}
		case opParent:
			if n := b.node(); n != nil {
				b.setParent(n, b.parent())
				b.moved = append(b.moved, n)
			}
		case opValues:
			b.values()
		case opLeave:
			if n := b.node(); n != nil {
				b.leaving = append(b.leaving, n)
			}
		case opDestroy:
			if n := b.loadedNode(); n != nil && !n.gone {
				b.leaving = append(b.leaving, n)
			}
		case opSynced:
			b.synced = true
		default:
			r.Fail(errors.New("it has an unknown op"))
		}
	}
}

// finish runs the callbacks, now that all is in place.
func (b *applying) finish() {
	b.confirmed = b.version
	b.batches++
	for _, n := range b.arrived {
		b.events = append(b.events, event{kind: spawned, node: n})
	}
	b.runEvents()
	b.remove(b.leaving)
	b.runEvents()
	b.releaseAnswers()
	if w := b.world; b.synced && !w.local.synced {
		w.announceSynced(w.local)
	}
}

func (b *applying) object() *object {
	o := b.bound(b.r.Count())
	if o == nil {
		b.r.Fail(errors.New("it names a handle that is not in use"))
	}
	if b.r.Err() != nil {
		return nil
	}
	return o
}

func (b *applying) node() *Node {
	if o := b.object(); o != nil {
		return o.node
	}
	return nil
}

func (b *applying) loadedNode() *Node {
	index := b.r.Upto(len(b.world.loaded) - 1)
	if b.r.Err() != nil {
		return nil
	}
	return b.world.loaded[index]
}

func (b *applying) parent() *Node {
	b.dangling = false
	id := b.ref(b.r)
	if o := b.world.objects[id]; o != nil && o.node.kind != LocalNode {
		return o.node
	}
	if id != 0 || b.dangling {
		b.r.Fail(errors.New("it names a parent that is not here"))
	}
	return nil
}

func (b *applying) checkHierarchy() {
	for _, n := range b.moved {
		if n.depth() > 2*maxDepth {
			b.r.Fail(errors.New("the hierarchy has a cycle, or is too deep"))
			for _, n := range b.moved {
				n.attach(nil)
			}
			return
		}
	}
}

// depth counts n and the nodes above it, and gives up a little past what a server can cause.
func (n *Node) depth() (depth int) {
	for ; n != nil && depth <= 2*maxDepth; n = n.parent {
		depth++
	}
	return depth
}

func (b *applying) bind(o *object, handle uint64) {
	grow := int64(min(handle, 1<<31)) + 1 - int64(len(b.handles))
	b.r.Fail(b.hold(max(grow, 0) * handleCost))
	if b.bound(handle) != nil || o.handle >= 0 || handle >= 1<<31-1 {
		b.r.Fail(errors.New("it binds a handle or an object twice"))
	}
	if b.r.Err() == nil {
		b.handles = append(b.handles, make([]binding, max(grow, 0))...)
		o.handle, b.handles[handle] = int(handle), binding{o, b.version}
	}
}

func (b *applying) bindLoaded() {
	n := b.loadedNode()
	if n == nil || n.gone {
		b.r.Fail(errors.New("it binds a node that was destroyed"))
		return
	}
	for _, o := range n.objects {
		b.bind(o, b.r.Count())
	}
}

// A member is an object of a node that is being spawned.
type member struct {
	handle uint64
	typ    *objectType
	id     netid.ID
}

func (t *objectType) cost() int64 {
	cost := objectCost + fieldCost*int64(len(t.Fields))
	if t.Go != nil {
		cost += int64(t.Go.Size())
	}
	return cost
}

func (t *objectType) newValue() netid.Networked {
	if t.Go == nil {
		return nil
	}
	return reflect.New(t.Go).Interface().(netid.Networked)
}

func (b *applying) readMembers() (members []member) {
	r := b.r
	for range r.Upto(r.Left()) + 1 {
		handle, index, id := r.Count(), r.Upto(len(b.types)-1), netid.ID(r.Varint())
		if id == 0 {
			r.Fail(errors.New("it spawns an object with no ID"))
		}
		if r.Err() != nil {
			return nil
		}
		r.Fail(b.hold(b.types[index].cost()))
		members = append(members, member{handle, b.types[index], id})
	}
	return members
}

func (b *applying) spawn() {
	r, w := b.r, b.world
	members := b.readMembers()
	owner, simulated, parent, data := r.Count(), r.Bool(), b.parent(), r.Blob()
	if r.Err() != nil {
		return
	}
	n := &Node{world: w, owner: b.own(owner), simulated: simulated}
	if !b.addMember(n, members[0], members[0].typ.newValue()) {
		return
	}
	w.enlist(n, parent)
	b.arrived = append(b.arrived, n)
	if head, ok := n.Head().(interface{ LoadNode(*Node, []byte) }); ok {
		w.protect(func() { head.LoadNode(n, data) })
	}
	items := b.makeItems(n, members[1:])
	for i := 0; i < len(items) && r.Err() == nil; i++ {
		b.addMember(n, members[1+i], items[i])
	}
}

func (b *applying) addMember(n *Node, m member, value netid.Networked) bool {
	o := newObject(n, m.typ, value)
	if err := b.world.add(o, m.id); err != nil {
		b.r.Fail(err)
		return false
	}
	n.objects = append(n.objects, o)
	b.bind(o, m.handle)
	return true
}

func (b *applying) makeItems(n *Node, members []member) (items []netid.Networked) {
	head, ok := n.Head().(interface {
		NodeItems(*Node) []netid.Networked
	})
	if !ok {
		for _, m := range members {
			items = append(items, m.typ.newValue())
		}
		return items
	}
	b.world.protect(func() { items = head.NodeItems(n) })
	name := n.head().typ.Name
	if len(items) != len(members) {
		b.r.Fail(fmt.Errorf("%s.NodeItems made %d items, and the server's node has %d", name, len(items), len(members)))
		return nil
	}
	for i, item := range items {
		if t, err := b.world.typeOf(item); err != nil {
			b.r.Fail(fmt.Errorf("%s.NodeItems: %w", name, err))
		} else if t != members[i].typ {
			b.r.Fail(fmt.Errorf("%s.NodeItems made a %s as item %d, where the server has a %s", name, t.Name, i, members[i].typ.Name))
		}
	}
	return items
}

func (b *applying) values() {
	r, o := b.r, b.object()
	if o == nil {
		return
	}
	if o.batch == b.version {
		r.Fail(errors.New("it has an object's values twice"))
	}
	if o.batch = b.version; r.Bool() {
		for i := range o.typ.Fields {
			if r.Bool() {
				o.shadow.Zero(i, b.version)
				r.Fail(b.store(o, i, false))
			}
		}
		r.Fail(b.track(o))
	}
	b.dangling = false
	if b.update.Read(r, o.typ.Type, b.version, b.readRef); b.dangling {
		r.Fail(errors.New("it refers to a handle that is not in use"))
	}
	if r.Err() == nil {
		b.apply(r, o, o.node.kind == LoadTimeNode || b.handles[o.handle].since < b.version)
	}
}
