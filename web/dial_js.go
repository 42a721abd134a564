package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/web/internal/browser"
	"github.com/farcall/farcall/web/internal/link"
)

func openChannels(ctx context.Context, a rtcAddress) (link.Pipe, error) {
	pipe, err := browser.OpenChannels(ctx, a.where, a.hash[:])
	return pipe, withKind(err)
}

func openSocket(ctx context.Context, u *url.URL, _ transport.Settings, _ *http.Client) (link.Pipe, error) {
	pipe, err := browser.OpenSocket(ctx, u.String())
	return pipe, withKind(err)
}

// withKind gives a failure the kind by which Redial tells whether to try again.
func withKind(err error) error {
	switch {
	case errors.Is(err, browser.ErrFailed):
		return fmt.Errorf("%w: %w", peer.ErrNoAnswer, err)
	case errors.Is(err, browser.ErrHandshake):
		return fmt.Errorf("%w: %w", peer.ErrWrongFingerprint, err)
	}
	return err
}
