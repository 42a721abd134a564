package errors_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
)

func TestCodesKeepTheirWireNumbers(t *testing.T) {
	for number, code := range []errors.Code{
		errors.NetworkIDManagerUnavailable, errors.ObjectDoesNotExist, errors.FunctionIndexOutOfRange,
		errors.FunctionNotRegistered, errors.FunctionNoLongerRegistered, errors.MethodCalledAsFunction,
		errors.FunctionCalledAsMethod, errors.BadArguments, errors.Forbidden, errors.HandlerFailed,
		errors.HandlerPanicked, errors.Busy, errors.DeadlineExceeded, errors.BadResult,
	} {
		assert.EqualValues(t, number, code)
		assert.NotContains(t, code.Error(), "error ", "code %d has no text of its own", number)
	}
	require.EqualError(t, errors.Code(200), "error 200")
	require.EqualError(t, errors.Code(300), "application error 300")
}

func TestRemoteMatchesItsCodeOnly(t *testing.T) {
	err := fmt.Errorf("saving: %w", &errors.Remote{Code: errors.DeadlineExceeded, Function: "Save"})
	require.ErrorIs(t, err, errors.DeadlineExceeded)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NotErrorIs(t, err, errors.Busy)
	require.NotErrorIs(t, errors.Busy, context.DeadlineExceeded)
}

func TestRemoteTextStaysText(t *testing.T) {
	err := &errors.Remote{Code: errors.HandlerFailed, Function: "Grüße", Message: "a\n\x1b[2Jb"}
	require.EqualError(t, err, `call Grüße: handler failed: "a\n\x1b[2Jb"`)
}

func TestRemoteWithNoFunctionNamesNone(t *testing.T) {
	require.EqualError(t, &errors.Remote{Code: errors.Forbidden, Message: "admins only"}, "forbidden: admins only")
}

func TestUnwrapGivesTheCode(t *testing.T) {
	assert.Equal(t, errors.Busy, errors.Unwrap(&errors.Remote{Code: errors.Busy, Function: "Save"}))
}

func ExampleRemote() {
	const OutOfStock = errors.FirstApplicationCode + 1

	// What Invoke returns when the handler returned fmt.Errorf("no swords left: %w", OutOfStock).
	var err error = &errors.Remote{Code: OutOfStock, Function: "Buy", Message: "no swords left"}

	if remote, ok := errors.AsType[*errors.Remote](err); ok && errors.Is(err, OutOfStock) {
		fmt.Println(remote.Function, remote.Message)
	}
	// Output: Buy no swords left
}
