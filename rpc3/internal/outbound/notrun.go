package outbound

import "github.com/farcall/farcall/errors"

// NotRun returns an error that is like err, and matches errors.ErrNotRun. It keeps nil.
func NotRun(err error) error { return withVerdict(err, true) }

// MayHaveRun returns an error that is like err, but does not match errors.ErrNotRun. It keeps nil.
func MayHaveRun(err error) error { return withVerdict(err, false) }

func withVerdict(err error, notRun bool) error {
	if err == nil || errors.Is(err, errors.ErrNotRun) == notRun {
		return err
	}
	if remote, ok := err.(*errors.Remote); ok { //nolint:errorlint // callers may rely on a bare one staying bare
		changed := *remote
		changed.NotRun = notRun
		return &changed
	}
	if notRun {
		return notRunError{err}
	}
	return mayHaveRunError{err}
}

type notRunError struct{ error }

func (e notRunError) Is(target error) bool { return target == errors.ErrNotRun }
func (e notRunError) Unwrap() error        { return e.error }

// A mayHaveRunError has no Unwrap, through which errors.Is would find what it hides.
type mayHaveRunError struct{ error }

func (e mayHaveRunError) Is(target error) bool {
	return target != errors.ErrNotRun && errors.Is(e.error, target)
}

func (e mayHaveRunError) As(target any) bool {
	if !errors.As(e.error, target) {
		return false
	}
	if remote, ok := target.(**errors.Remote); ok {
		changed := **remote
		changed.NotRun = false
		*remote = &changed
	}
	return true
}
