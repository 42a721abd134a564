package errors

import (
	"runtime"
	"sync"
	"weak"

	"github.com/farcall/farcall/internal/details"
)

// annexes holds a [details.Annex] for each live *Remote that has one, under its weak pointer.
//
// Programs write Remote's fields without their names, compare one with a literal, and
// assert that an error is a *Remote. So it can neither gain a field nor be wrapped.
var annexes sync.Map

func init() {
	details.Of = func(err error) []details.Detail { return appendDetails(nil, err) }
	details.Attach = func(remote error, annex details.Annex) {
		if e, ok := AsType[*Remote](remote); ok {
			e.attach(annex)
		}
	}
}

func (e *Remote) attach(annex details.Annex) {
	if !annex.NotRun && len(annex.Details) == 0 {
		return
	}
	key := weak.Make(e)
	annexes.Store(key, annex)
	runtime.AddCleanup(e, func(key weak.Pointer[Remote]) { annexes.Delete(key) }, key)
}

// annex returns the zero Annex if e has none.
func (e *Remote) annex() details.Annex {
	stored, _ := annexes.Load(weak.Make(e))
	annex, _ := stored.(details.Annex)
	return annex
}
