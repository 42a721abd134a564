package stream

import "github.com/farcall/farcall/rpc3/internal/memory"

const (
	// initialWindow is the credit that every stream starts with. It is small, as it needs no permission.
	initialWindow = 64 << 10
	maxWindow     = 1 << 20
	// maxWidened limits what all of a connection's windows grow by, so that streams
	// leave most of its memory to other requests.
	maxWidened = 16 << 20
)

// A window is how far ahead of its reader a stream may be sent. Its reader's lock guards it.
type window struct {
	mux   *Mux
	size  int
	limit uint64      // what the writer has been told
	loan  memory.Loan // for what it has grown by
	// ranDry says that the reader has had to wait since the last credit, so that a wider window may help.
	ranDry bool
}

// advance returns the limit that the writer is to be told, or 0 if that is not worth a message yet.
func (w *window) advance(consumed uint64) (limit uint64) {
	if consumed+uint64(w.size)-w.limit < uint64(w.size/4) {
		return 0
	}
	if w.ranDry && w.size < maxWindow {
		w.widen()
	}
	w.ranDry, w.limit = false, consumed+uint64(w.size)
	return w.limit
}

// widen doubles the window, if the connection can spare the memory.
func (w *window) widen() {
	total, loan := w.mux.widened.Add(int64(w.size)), w.mux.memory.Loan(true)
	if total > maxWidened || !loan.Take(2*w.size-initialWindow) {
		w.mux.widened.Add(-int64(w.size))
		loan.Repay()
		return
	}
	w.loan.Repay()
	w.size, w.loan = 2*w.size, loan
}

// release gives back what the window has grown by.
func (w *window) release() {
	w.mux.widened.Add(int64(initialWindow - w.size))
	w.loan.Repay()
	w.size = initialWindow
}
