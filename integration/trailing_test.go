package integration_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

func TestOldAndNewCallersAndServersMixWithMinArgs(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Old", func(item string) string { return item }, rpc3.MinArgs(1))
		s.server.MustRegister("New", func(_ context.Context, item string, _ *rpc3.Caller, count int, gift *bool) string {
			return fmt.Sprint(item, count, gift != nil)
		}, rpc3.MinArgs(1))
		s.server.MustRegister("Plain", func(a, b int) int { return a + b }, rpc3.MinArgs(0))
		s.server.MustRegister("Variadic", func(a, b int, rest ...int) string { return fmt.Sprint(a, b, rest) }, rpc3.MinArgs(1))
		s.server.MustRegister("Strict", func(string) {})
		s.server.MustRegister("Sum", func(in numbers, start int) (int, error) {
			total, err := sum(in)
			return start + total, err
		}, rpc3.MinArgs(0))

		for _, to := range []rpc3.Target{s.toServer, s.server.Local(), s.client.To(s.dialInVersion1())} {
			assert.Equal(t, "tea", invoke[string](t, to, "Old", "tea", 2, map[string][]int{"any": {1}}))
			assert.Equal(t, "tea2 true", invoke[string](t, to, "New", "tea", 2, false))
			assert.Equal(t, "tea0 false", invoke[string](t, to, "New", "tea"), "nothing is left over from the last call")
			assert.Equal(t, []int{3, 1, 0}, []int{invoke[int](t, to, "Plain", 1, 2, 4), invoke[int](t, to, "Plain", 1), invoke[int](t, to, "Plain")})
			assert.Equal(t, "1 2 [3]", invoke[string](t, to, "Variadic", 1, 2, 3))
			assert.Equal(t, "1 0 []", invoke[string](t, to, "Variadic", 1))
			assert.ErrorContains(t, request(t.Context(), to, "New"), "expected at least 1 (string, optional int, optional *bool), got 0")
			assert.ErrorIs(t, request(t.Context(), to, "New", "tea", "two"), errors.BadArguments)
			assert.ErrorIs(t, request(t.Context(), to, "Strict", "tea", 2), errors.BadArguments)
		}
		assert.Equal(t, 3, invoke[int](t, s.toServer, "Sum", countTo(3, nil)))
		assert.Equal(t, 13, invoke[int](t, s.toServer, "Sum", countTo(3, nil), 10, "newer"))

		var heard tape[int]
		_, err := s.server.Slot("Ping", heard.add, rpc3.MinArgs(0))
		require.NoError(t, err)
		require.NoError(t, errors.Join(s.toServer.Signal("Ping", 1, 2), s.toServer.Signal("Ping")))
		assert.Equal(t, []int{1, 0}, heard.await(s, 2))
	})
}
