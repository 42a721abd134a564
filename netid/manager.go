package netid

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"

	"github.com/farcall/farcall/internal/identity"
)

// A Manager maps IDs to the objects of this machine. It is safe for concurrent
// use. An object is in at most one manager at a time.
type Manager struct {
	mu      sync.RWMutex
	last    ID // the latest ID that Add issued
	objects map[ID]entry
	ids     map[Networked]ID // finds an object even if an assignment has wiped its Object
}

type entry struct {
	object Networked
	record *identity.Record
}

// NewManager returns an empty manager.
func NewManager() *Manager { return &Manager{} }

// Add gives obj a new ID. It never issues one twice, nor one up to
// [MaxFixedID]. Each manager counts from its own random point among 2^62, so
// that the IDs of different managers do not meet.
func (m *Manager) Add(obj Networked) (ID, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last == 0 {
		m.last = 1<<62 | ID(rand.Uint64()>>2)
	}
	for {
		m.last++
		if _, taken := m.objects[m.last]; !taken {
			break
		}
	}
	if err := m.insert(obj, m.last); err != nil {
		return 0, err
	}
	return m.last, nil
}

// AddWithID adds obj under an ID that both ends agree on: a fixed one, or one
// that another manager issued.
func (m *Manager) AddWithID(obj Networked, id ID) error {
	if id == 0 {
		return errors.New("netid: ID 0 stands for no object")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if e, taken := m.objects[id]; taken {
		return fmt.Errorf("netid: ID %d already belongs to a %T", id, e.object)
	}
	return m.insert(obj, id)
}

func (m *Manager) insert(obj Networked, id ID) error {
	if !isPointer(obj) {
		return fmt.Errorf("netid: want a non-nil pointer to a struct that embeds netid.Object, got %T", obj)
	}
	if !identity.Usable(obj) {
		return fmt.Errorf("netid: %T embeds a nil *netid.Object; embed netid.Object by value", obj)
	}
	if have, ok := m.ids[obj]; ok {
		return fmt.Errorf("netid: this %T already has ID %d; remove it first", obj, have)
	}
	record := identity.Claim(obj, uint64(id))
	if record == nil {
		return fmt.Errorf("netid: this %T already has ID %d; remove it from its manager first", obj, obj.NetworkID())
	}
	if m.objects == nil {
		m.objects, m.ids = map[ID]entry{}, map[Networked]ID{}
	}
	m.objects[id], m.ids[obj] = entry{obj, record}, id
	return nil
}

// Remove takes obj out of the manager, and its ID becomes 0. It does nothing
// if obj is not in this manager.
func (m *Manager) Remove(obj Networked) {
	if !isPointer(obj) {
		return
	}
	m.mu.Lock()
	id, ok := m.ids[obj]
	if !ok {
		// obj may point to a struct embedded in the one that was added.
		id = obj.NetworkID()
		ok = id != 0 && m.objects[id].record == identity.Of(obj)
	}
	e := m.objects[id]
	if ok {
		delete(m.objects, id)
		delete(m.ids, e.object)
	}
	m.mu.Unlock()
	if ok {
		e.record.Release()
	}
}

// Lookup returns the object with the ID.
func (m *Manager) Lookup(id ID) (Networked, bool) {
	m.mu.RLock()
	e, ok := m.objects[id]
	if ok {
		e.record.Restore() // what protects a replicated object must not depend on its never being overwritten
	}
	m.mu.RUnlock()
	return e.object, ok
}

func isPointer(obj Networked) bool {
	v := reflect.ValueOf(obj)
	return v.Kind() == reflect.Pointer && !v.IsNil()
}
