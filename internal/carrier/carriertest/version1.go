package carriertest

import (
	"bytes"

	"github.com/farcall/farcall/internal/carrier"
)

// Version1 wraps a dialler's opener, so that its hello offers only wire version 1.
func Version1(open carrier.Opener) carrier.Opener {
	return func(events carrier.Events) (carrier.Carrier, error) {
		end, err := open(events)
		return &oldDialler{Carrier: end}, err
	}
}

type oldDialler struct {
	carrier.Carrier
	greeted bool
}

func (d *oldDialler) Announce(notice []byte) <-chan struct{} {
	const newestVersion = 4 // its place in a hello
	if !d.greeted {
		d.greeted = true
		notice = bytes.Clone(notice)
		notice[newestVersion] = 1
	}
	return d.Carrier.Announce(notice)
}
