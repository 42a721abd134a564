package fleet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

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
		// Replies carry tickets and the list. Under the usual "_INBOX", a shared cluster's other users could read them.
		nats.CustomInboxPrefix(cfg.subject("inbox")),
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
	if _, malformed := errors.AsType[*url.Error](err); malformed { // the parser's own text can quote a password
		err = errors.New(`Config.URL is malformed; want "nats://host:port" or "tls://host:port", and a password with punctuation in Options, by nats.UserInfo`)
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

// errCodeNotClustered is JetStream's refusal of several replicas on a lone server.
const errCodeNotClustered jetstream.ErrorCode = 10074

// refusal takes the outcome of a try to open the list, which may be nil. It returns why no later try can work, or nil.
func (c connection) refusal(outcome error) error {
	if err := c.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return err
	}
	switch {
	case errors.Is(outcome, nats.ErrNoResponders), errors.Is(outcome, jetstream.ErrJetStreamNotEnabled):
		return fmt.Errorf("NATS needs JetStream, as by nats-server -js: %w", outcome)
	case errors.Is(outcome, jetstream.ErrJetStreamNotEnabledForAccount), errors.Is(outcome, &jetstream.APIError{ErrorCode: errCodeNotClustered}):
		return outcome
	}
	return nil
}
