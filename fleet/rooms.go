package fleet

import (
	"github.com/farcall/farcall/fleet/internal/identity"
	"github.com/farcall/farcall/fleet/internal/placement"
	"github.com/farcall/farcall/fleet/internal/store"
	"github.com/farcall/farcall/internal/roomhook"
)

// hostsFleet is the fleet as a host of rooms sees it. It implements [roomhook.Fleet].
type hostsFleet struct {
	*placement.Placer
	store      *store.Store
	identities identity.Types
}

func (f hostsFleet) Changed(id string) { f.store.Changed(id) }

func (f hostsFleet) List(id, kind string, labels map[string]string, limit int) []roomhook.Info {
	return f.Mirror.List(f.Host.ID(), f.Version, id, kind, labels, limit)
}

func (f hostsFleet) EncodeIdentity(identity any) ([]byte, error) {
	return f.identities.Encode(identity)
}

func (f hostsFleet) DecodeIdentity(encoded []byte) (any, error) { return f.identities.Decode(encoded) }
