package replica_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// This file is the simulated game, and the model that it is checked against.

type vec struct{ X, Y float64 }

// An actor has a field of every sort.
type actor struct {
	netid.Object
	Serial  int `rep:"initial"`
	Stamp   int `rep:"notify=OnStamp"` // only ever rises
	Pulse   int `rep:"notify=OnPulse,always"`
	A, B, C int `rep:"notify"` // always sum to 0
	Pos     vec `rep:"quant=0.25"`

	Public     string         `rep:""`
	Own        string         `rep:"owner"`
	Others     string         `rep:"skipowner"`
	Steering   string         `rep:"autonomous"`
	Team       string         `rep:"if=SameTeam"`
	Sticky     string         `rep:"initialorowner"`
	OwnedTable map[string]int `rep:"owner"`

	List  []int          `rep:""`
	Table map[int]string `rep:""`
	Blob  []byte         `rep:""`
	Ref   *actor         `rep:"notify=OnRef"`
	Refs  []*actor       `rep:""`
	ByRef map[*actor]int `rep:""`
	Kit   kit            `rep:"notify=OnKit"`
	Dowry kit            `rep:"initial"`
	Vault vault          `rep:"owner"`

	fact *fact // on the server
	// On a client: what the notifications have said so far.
	stamp, pulse int
	ref          *actor
	kit          string
	dowry        int  // the Total that it was spawned with
	sentAgain    bool // it was kept through an outage, and has come again with its initial fields
	standing     standing
}

// A kit has collections at two depths of structs.
type kit struct {
	Total  int // always the sum of Counts
	Counts []int
	Holder *actor
	Pouch  struct {
		Groups map[string][]*actor
		Refs   []*actor
		ByRef  map[*actor]int
	}
}

func (k *kit) tally() string { return fmt.Sprint(k.Total, k.Counts) }

func (k *kit) sum() (total int) {
	for _, n := range k.Counts {
		total += n
	}
	return total
}

// state spells out the kit, with the serial of each actor in it.
func (k *kit) state(serial func(*actor) int) []any {
	p := &k.Pouch
	return []any{
		k.Total, slices.Clone(k.Counts), serial(k.Holder), keyed(p.ByRef, serial),
		serials(p.Refs, serial), serials(p.Groups["a"], serial), serials(p.Groups["b"], serial),
	}
}

func (k *kit) pointers() []*actor {
	p := &k.Pouch
	return slices.Concat([]*actor{k.Holder}, p.Refs, slices.Collect(maps.Keys(p.ByRef)), p.Groups["a"], p.Groups["b"])
}

// clone shares no collection with k.
func (k *kit) clone() *kit {
	c := *k
	p := &c.Pouch
	c.Counts, p.Groups, p.Refs, p.ByRef = slices.Clone(c.Counts), maps.Clone(p.Groups), slices.Clone(p.Refs), maps.Clone(p.ByRef)
	return &c
}

// endow changes f's Dowry. Its Total tells a client's copy from all the others.
func (s *simulation) endow(f *fact) {
	k := &f.actor.Dowry
	s.pack(k)
	s.pack(k)
	k.Total = s.next()
	f.dowries[k.Total] = k.clone()
}

type vault struct{ Secrets map[string]int }

type gear struct {
	netid.Object
	Wear int `rep:""`
}

// A fact is what the model knows of a node.
type fact struct {
	actor     *actor
	id        netid.ID
	armour    *armour
	droned    bool // its item is a drone, which some builds lack
	node      *replica.Node
	team      uint64
	hiddenFor uint // a bit for each player
	ownerOnly bool
	simulated bool
	pos       *vec // on the grid
	dormant   bool
	paced     bool
	// unscanned are the secrets that the server may still take to be current, by field.
	unscanned map[string][]string
	dowries   map[int]*kit // every value that Dowry has had, by its Total

	missedBy    map[*player]bool // those to whom it has at some time not been relevant
	parents     []*fact          // those that it has had
	newestAbove int              // the highest serial of any ancestor that it has had
	stampAt     map[uint64]int   // its Stamp, by tick
	lazy        bool             // it has been dormant, or had an interval
}

// A player is a client machine, through all its connections.
type player struct {
	*machine
	index   int
	old     bool // it speaks version 1
	build   build
	joined  bool // the server knows its build
	view    *vec
	session *replica.Client // on the server
	// What it has been entitled to at some time.
	ids     map[netid.ID]bool
	secrets map[string]bool
}

// An order is a reliable call that a client must get.
type order struct {
	Number, Stamp int
	// If the argument is relevant: its serial, and its stamp at the call.
	ArgSerial, ArgStamp int
}

const (
	viewRadius   = 10
	secretPrefix = "\xf5SECRET"
	secretDigits = 6
)

func (a *actor) SameTeam(c *replica.Client) bool { return c.ID()%2 == a.fact.team }

func (a *actor) sim() *simulation { return simulationOf(replica.NodeOf(a).World()) }

func (a *actor) OnStamp(old int) {
	a.sim().check(old == a.stamp, "actor %d: the old stamp is given as %d, and was %d", a.Serial, old, a.stamp)
	// A load-time node starts again with each server.
	a.sim().check(a.Stamp > old || a.Stamp == 0 && !replica.NodeOf(a).World().Local().Synced(), "actor %d: the stamp went from %d back to %d", a.Serial, old, a.Stamp)
	a.stamp = a.Stamp
}

func (a *actor) OnPulse() {
	a.sim().check(a.Pulse > a.pulse || a.Pulse == 0, "actor %d: pulse %d was notified after %d", a.Serial, a.Pulse, a.pulse)
	a.pulse = a.Pulse
}

func (a *actor) OnRef(old *actor) {
	a.sim().check(old == a.ref && old != a.Ref, "actor %d: a pointer's notification has the wrong old value", a.Serial)
	a.ref = a.Ref
}

func (a *actor) OnKit(old kit) {
	a.sim().check(old.tally() == cmp.Or(a.kit, new(kit).tally()), "actor %d: the old kit is given as %s, and was %s", a.Serial, old.tally(), a.kit)
	a.kit = a.Kit.tally()
}

func (a *actor) ReplicatedEvent(string) {
	a.sim().check(a.A+a.B+a.C == 0, "actor %d was notified of half a change: %d, %d, %d", a.Serial, a.A, a.B, a.C)
	a.sim().check(len(replica.NodeOf(a).Items()) == a.Serial%2, "actor %d was notified without its items", a.Serial)
}

func (a *actor) NodeSpawned(n *replica.Node) {
	a.sim().check(n.Parent() == nil || !n.Parent().Despawned(), "actor %d has no parent yet", a.Serial)
	a.sim().check(a.fact != nil || a.stamp == a.Stamp && a.ref == a.Ref, "actor %d was spawned before it was notified", a.Serial)
	a.dowry = a.Dowry.Total
	a.born(n)
}

func (a *actor) LoadNode(*replica.Node, []byte) { a.sentAgain = a.standing.alive }

// Obey is a reliable client call, and a multicast.
func (a *actor) Obey(number, stamp int, arg *actor, argStamp int) {
	if a.fact != nil {
		return
	}
	s, got := a.sim(), order{Number: number, Stamp: stamp}
	s.check(a.standing.alive && a.Stamp >= stamp, "call %d came before actor %d had stamp %d", number, a.Serial, stamp)
	if arg != nil && replica.NodeOf(arg).Kind() == replica.RunTimeNode {
		s.check(arg.standing.alive && arg.Stamp >= argStamp, "call %d came before its argument had stamp %d", number, argStamp)
		got.ArgSerial, got.ArgStamp = arg.Serial, argStamp
	}
	id := replica.NodeOf(a).World().Local().ID()
	if !s.uncertain[[2]uint64{uint64(number), id}] {
		s.obeyed[id] = append(s.obeyed[id], got)
	}
}

// Flash is an unreliable multicast.
func (a *actor) Flash(number int, arg *actor) {
	if a.fact == nil {
		s, key := a.sim(), [2]uint64{uint64(number), replica.NodeOf(a).World().Local().ID()}
		s.check(s.flashes[key], "unreliable call %d ran twice, or where its node was not relevant", number)
		delete(s.flashes, key)
	}
}

// Act is a server call. It returns a node that its caller may or may not see.
func (a *actor) Act(caller uint64) *actor {
	s := a.sim()
	s.check(a.fact.node.Owner().ID() == caller, "client %d made a server call on actor %d", caller, a.Serial)
	s.write(a.fact)
	result := s.pick()
	s.entitle()
	return result.actor
}

func (f *fact) relevant(p *player) bool {
	if f.node.Despawned() || f.hiddenFor>>p.index&1 != 0 || f.droned && !p.build.hasDrones() {
		return false
	}
	near := f.pos == nil || p.view != nil && math.Hypot(f.pos.X-p.view.X, f.pos.Y-p.view.Y) <= viewRadius
	if f.node.Owner() != p.session && (f.ownerOnly || !near) {
		return false
	}
	return f.node.Parent() == nil || f.node.Parent().Head().(*actor).fact.relevant(p)
}

func (f *fact) present(p *player) bool {
	return !f.node.Despawned() && (f.node.Kind() == replica.LoadTimeNode || f.relevant(p))
}

// visible returns which of the secret fields p may see now.
func (f *fact) visible(p *player) map[string]bool {
	owner := f.node.Owner() == p.session
	return map[string]bool{
		"Public": true, "Sticky": true, "Own": owner, "OwnedTable": owner, "Vault": owner, "Others": !owner,
		"Steering": owner && !f.simulated, "Team": p.session.ID()%2 == f.team,
	}
}

// entitle notes what each player may be sent at this moment.
func (s *simulation) entitle() {
	s.watchRelevance()
	for _, f := range s.facts {
		if !f.dormant && !f.paced {
			f.forgetOldSecrets()
		}
	}
	for _, p := range s.players {
		for _, f := range s.facts {
			if p.session == nil || !f.relevant(p) {
				continue
			}
			p.ids[f.id] = true
			for field, visible := range f.visible(p) {
				for _, secret := range f.unscanned[field] {
					p.secrets[secret] = p.secrets[secret] || visible
				}
			}
		}
	}
}

// forgetOldSecrets is for a node of which a client may be sent only what it holds while the client is entitled.
func (f *fact) forgetOldSecrets() {
	for field, secrets := range f.unscanned {
		f.unscanned[field] = secrets[max(len(secrets)-1, 0):]
	}
	f.unscanned["OwnedTable"] = slices.Collect(maps.Keys(f.actor.OwnedTable))
	f.unscanned["Vault"] = slices.Collect(maps.Keys(f.actor.Vault.Secrets))
}

// checkPrivacy looks in the bytes that p has been sent for secrets and IDs.
func (s *simulation) checkPrivacy(p *player) {
	for _, message := range p.takeHeard() {
		message = bytes.TrimRight(message, "\x00") // ballast is slow to search
		message = append(message, make([]byte, 8)...)
		for _, data := range alignments(message) {
			for _, after := range bytes.Split(data, []byte(secretPrefix))[1:] {
				secret := secretPrefix + string(after[:secretDigits])
				s.check(p.secrets[secret], "player %d was sent secret %s", p.index, after[:secretDigits])
				s.secretsSeen++
			}
			for _, f := range s.facts {
				if f.node.Kind() == replica.LoadTimeNode {
					continue
				}
				var buf [2][10]byte
				if bytes.Contains(data, binary.AppendUvarint(buf[0][:0], uint64(f.id))) || bytes.Contains(data, binary.BigEndian.AppendUint64(buf[1][:0], uint64(f.id))) {
					s.check(p.ids[f.id], "player %d was sent the ID of actor %d", p.index, f.actor.Serial)
					s.idsSeen++
				}
			}
		}
	}
}

func (a *actor) pointers() []*actor {
	return slices.Concat([]*actor{a.Ref}, a.Refs, slices.Collect(maps.Keys(a.ByRef)), a.Kit.pointers(), a.Dowry.pointers())
}

// checkClient holds after every Poll.
func (s *simulation) checkClient(p *player) {
	for a := range replica.All[actor](p.World) {
		s.check(a.A+a.B+a.C == 0 && a.stamp == a.Stamp && a.ref == a.Ref, "actor %d is torn, or changed without a notification", a.Serial)
		s.check(a.Kit.Total == a.Kit.sum() && a.Kit.tally() == cmp.Or(a.kit, new(kit).tally()), "the kit of actor %d is torn, or changed without a notification", a.Serial)
		if a.sentAgain {
			a.dowry, a.sentAgain = a.Dowry.Total, false
		}
		s.check(a.Dowry.Total == a.dowry || replica.NodeOf(a).Kind() == replica.LoadTimeNode, "actor %d was sent a change to an initial field", a.Serial)
		s.checkStamps(p, a)
		n := replica.NodeOf(a)
		s.check(a.standing.alive && a.standing.owner == n.Owner().ID(), "actor %d came, or changed owner, without a callback", a.Serial)
		s.check(a.standing.parent == n.Parent() || n.Parent() == nil && a.standing.parent.Despawned(), "actor %d moved without a callback", a.Serial)
		for _, target := range a.pointers() {
			s.check(target == nil || target.NetworkID() != 0, "actor %d points to one that is absent", a.Serial)
		}
	}
}

// serialIf returns a function that gives an actor's serial, or 0 unless it is present.
func serialIf(present func(*actor) bool) func(*actor) int {
	return func(target *actor) int {
		if target == nil || !present(target) {
			return 0
		}
		return target.Serial
	}
}

func serials(list []*actor, serial func(*actor) int) (out []int) {
	for _, target := range list {
		out = append(out, serial(target))
	}
	return out
}

func keyed(byRef map[*actor]int, serial func(*actor) int) map[int]int {
	out := map[int]int{}
	for target, n := range byRef {
		if serial(target) != 0 {
			out[target.Serial] = n
		}
	}
	return out
}

// state spells out an actor. A field for which visible is false counts as zero.
func (a *actor) state(visible map[string]bool, serial func(*actor) int) map[string]any {
	node := replica.NodeOf(a)
	state := map[string]any{
		"numbers": []int{a.Serial, a.Stamp, a.Pulse, a.A, a.B, a.C}, "Pos": vec{math.Round(a.Pos.X*4) / 4, math.Round(a.Pos.Y*4) / 4},
		"Public": a.Public, "Own": a.Own, "Others": a.Others, "Steering": a.Steering, "Team": a.Team, "Sticky": a.Sticky,
		"OwnedTable": strings.Join(slices.Sorted(maps.Keys(a.OwnedTable)), ","),
		"List":       a.List, "Table": a.Table, "Blob": a.Blob, "Ref": serial(a.Ref), "Refs": serials(a.Refs, serial), "ByRef": keyed(a.ByRef, serial),
		"Kit": a.Kit.state(serial), "Vault": strings.Join(slices.Sorted(maps.Keys(a.Vault.Secrets)), ","), "owner": node.Owner().ID(),
	}
	for field, is := range visible {
		if !is {
			state[field] = ""
		}
	}
	if node.Parent() != nil {
		state["parent"] = node.Parent().Head().(*actor).Serial
	}
	for i, item := range node.Items() {
		state["item "+strconv.Itoa(i)] = item.(worn).wear()
	}
	return state
}
