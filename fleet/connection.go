package fleet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/farcall/farcall/fleet/internal/embedded"
)

// A connection is a member's way to NATS.
type connection struct {
	*nats.Conn
	url      string
	embedded *embedded.Server // nil if the cluster is the user's
}

func connect(cfg *Config, log *slog.Logger) (c connection, err error) {
	c.url = cfg.URL
	if c.url == "" {
		if c.embedded, err = embedded.Start(); err != nil {
			return c, fmt.Errorf("embed a NATS server: %w", err)
		}
		c.url = c.embedded.URL
	}
	defaults := []nats.Option{
		nats.Name("farcall fleet " + cfg.Name),
		// With these, a NATS server that has gone silent is left for another within three seconds.
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(time.Second),
		nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectJitter(250*time.Millisecond, 250*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("farcall: NATS reports an error", "error", err)
		}),
	}
	// A request for a seat, or a signal, that waited out an outage would be stale.
	required := []nats.Option{nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectBufSize(-1), nats.NoEcho()}
	c.Conn, err = nats.Connect(c.url, slices.Concat(defaults, cfg.Options, required)...)
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("Config.URL is malformed: %w", malformed.Err) // without the URL, which may hold a password
	}
	if err != nil {
		return c, errors.Join(fmt.Errorf("connect to NATS: %w", err), c.close())
	}
	return c, nil
}

func (c connection) close() error {
	if c.Conn != nil {
		c.Close()
	}
	if c.embedded != nil {
		return c.embedded.Close()
	}
	return nil
}

// replicas returns the default of [Config.Replicas].
func (c connection) replicas() int {
	if c.ConnectedClusterName() != "" {
		return 3
	}
	return 1
}
