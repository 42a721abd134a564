package seal

import (
	"reflect"

	"github.com/farcall/farcall/internal/warm"
)

// These fields lead from a srtp.Context to what it touches for every packet. If
// pion renames one, only speed suffers, and TestSurveyFindsPionsState fails.
var (
	sealingFields = []string{"cipher", "srtpCipher", "srtpSessionSalt", "srtpSSRCStates"}
	openingFields = append([]string{"checkAccepter", "mask", "bits"}, sealingFields...)
)

// SurveySend implements [warm.Sender]. Call it only once a packet has been sealed.
func (s *Sealer) SurveySend(list *warm.List) {
	if s.state.Len() == 0 {
		warm.AddForeign(&s.state, reflect.ValueOf(s.srtp), sealingFields)
	}
	warm.AddUpTo(list, s, &s.state)
	list.Include(&s.state)
}

// SurveyReceive implements [warm.Receiver]. Call it only once a packet has been opened.
func (o *Opener) SurveyReceive(list *warm.List) {
	if o.state.Len() == 0 {
		warm.AddForeign(&o.state, reflect.ValueOf(o.srtp), openingFields)
	}
	warm.AddUpTo(list, o, &o.state)
	list.Include(&o.state)
}
