package outbound

import (
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/details"
)

// NotRun returns an error that is like err, and matches ErrNotRun. It keeps nil.
func NotRun(err error) error { return withVerdict(err, true) }

// MayHaveRun returns an error that is like err, but does not match ErrNotRun. It keeps nil.
func MayHaveRun(err error) error { return withVerdict(err, false) }

func withVerdict(err error, notRun bool) error {
	if err == nil || errors.Is(err, details.ErrNotRun) == notRun {
		return err
	}
	if remote, ok := err.(*errors.Remote); ok { //nolint:errorlint // callers may rely on a bare one staying bare
		return copyOf(remote, notRun)
	}
	if notRun {
		return notRunError{err}
	}
	return mayHaveRunError{err}
}

func copyOf(remote *errors.Remote, notRun bool) *errors.Remote {
	changed := *remote
	details.Attach(&changed, details.Annex{NotRun: notRun, Details: details.Of(remote)})
	return &changed
}

type notRunError struct{ error }

func (e notRunError) Is(target error) bool { return target == details.ErrNotRun }
func (e notRunError) Unwrap() error        { return e.error }

// A mayHaveRunError has no Unwrap, through which errors.Is would find what it hides.
type mayHaveRunError struct{ error }

// Covered implements details.Cover.
func (e mayHaveRunError) Covered() error { return e.error }

func (e mayHaveRunError) Is(target error) bool {
	return target != details.ErrNotRun && errors.Is(e.error, target)
}

func (e mayHaveRunError) As(target any) bool {
	if !errors.As(e.error, target) {
		return false
	}
	if remote, ok := target.(**errors.Remote); ok {
		*remote = copyOf(*remote, false)
	}
	return true
}
