package fleet_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"net/url"
	"os"
	"runtime"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/fleet"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func startNATS(t *testing.T, opts natsserver.Options) (url string) {
	opts.Host, opts.Port, opts.StoreDir, opts.NoSigs = "127.0.0.1", natsserver.RANDOM_PORT, t.TempDir(), true
	node, err := natsserver.NewServer(&opts)
	require.NoError(t, err)
	node.Start()
	t.Cleanup(node.Shutdown)
	require.True(t, node.ReadyForConnections(10*time.Second))
	return node.ClientURL()
}

func tryJoin(t *testing.T, cfg fleet.Config) error {
	member, err := fleet.Join(t.Context(), rpc3.New(rpc3.Config{}), nil, cfg)
	if err != nil {
		return err
	}
	return member.Close()
}

func TestAMemberUsesTheUsersCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	site := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	defer site.Close()
	roots := x509.NewCertPool()
	roots.AddCert(site.Certificate())
	// These are the permissions that docs/deploy.md gives. They leave out "_INBOX.>", which a cluster's other users can read.
	allowed := &natsserver.Permissions{
		Publish: &natsserver.SubjectPermission{Allow: []string{
			"farcall.default.>", "$KV.farcall-default.>", "$JS.API.INFO", "$JS.API.*.*.KV_farcall-default", "$JS.API.*.*.KV_farcall-default.>",
			"$JS.FC.>",
		}},
		Subscribe: &natsserver.SubjectPermission{Allow: []string{"farcall.default.>"}},
	}
	url := startNATS(t, natsserver.Options{
		JetStream: true, TLSConfig: &tls.Config{Certificates: site.TLS.Certificates}, TLSTimeout: 10,
		Users: []*natsserver.User{{Username: "game", Password: "sesame", Permissions: allowed}},
	})
	trusting, known := nats.Secure(&tls.Config{RootCAs: roots}), nats.UserInfo("game", "sesame")
	assert.ErrorContains(t, tryJoin(t, fleet.Config{URL: url, Options: []nats.Option{known}}), "certificate")
	assert.ErrorIs(t, tryJoin(t, fleet.Config{URL: url, Options: []nats.Option{trusting}}), nats.ErrAuthorization)
	err := tryJoin(t, fleet.Config{URL: url, Options: []nats.Option{trusting, known}, Name: "other"})
	assert.ErrorIs(t, err, nats.ErrPermissionViolation)
	assert.NotErrorIs(t, err, context.DeadlineExceeded, "it waited for what cannot come")

	s := &scene{t: t}
	for range 2 {
		s.add(peer.Config{}, func(cfg *fleet.Config) { cfg.URL, cfg.Options = url, []nats.Option{trusting, known} })
	}
	s.create(s.servers[1], nil)
	assert.True(t, s.clientOf(s.servers[0], "").join(anyMatch).isOn(s.servers[1]))
	assert.Empty(t, s.log.String())
}

func TestTheEmbeddedServerIsOnLoopbackBehindAPasswordAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	before := runtime.NumGoroutine()
	member, err := fleet.Join(t.Context(), rpc3.New(rpc3.Config{}), nil, fleet.Config{})
	require.NoError(t, err)
	at, err := url.Parse(member.URL())
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1", at.Hostname())
	assert.ErrorIs(t, tryJoin(t, fleet.Config{URL: at.Host}), nats.ErrAuthorization)
	require.NoError(t, member.Close())
	require.NoError(t, member.Close())

	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.Eventually(t, func() bool { return runtime.NumGoroutine() <= before+1 }, 10*time.Second, 10*time.Millisecond) // Eventually has one
}

func TestFleetsOfDifferentNamesDoNotMeet(t *testing.T) {
	s := newScene(t, 1)
	other, err := fleet.Join(t.Context(), rpc3.New(rpc3.Config{}), nil, fleet.Config{URL: s.servers[0].URL(), Name: "staging"})
	require.NoError(t, err)
	defer other.Close()
	assert.Empty(t, other.Servers())
}

func TestTheListMendsItselfAfterItsBucketIsSpoiledOrDeleted(t *testing.T) {
	s := newScene(t, 2)
	conn, err := nats.Connect(s.servers[0].URL())
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	bucket, err := js.KeyValue(t.Context(), "farcall-default")
	require.NoError(t, err)
	for _, key := range []string{"server.X", "room.X", "room.AAAAAAAAAAAAAAAAAAAAAAAA", "later.version"} {
		_, err := bucket.PutString(t.Context(), key, "\xdd\xff\xff\xff\xff")
		require.NoError(t, err)
	}
	answer, err := conn.Request("farcall.default.seat."+s.servers[1].ID(), []byte("\xc1"), 10*time.Second)
	require.NoError(t, err)
	assert.Contains(t, string(answer.Data), "not accepting")
	s.create(s.servers[1], nil)
	assert.Contains(t, s.log.String(), "cannot be read")

	require.NoError(t, js.DeleteKeyValue(t.Context(), "farcall-default"))
	s.await(func(t *assert.CollectT) { assert.Contains(t, s.log.String(), "list is back") })
	s.add(peer.Config{}, nil) // it can learn of the room only from the new bucket
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	s := newScene(t, 1)
	v := s.servers[0]
	spare, err := room.NewHost(rpc3.New(rpc3.Config{}), room.Config{})
	require.NoError(t, err)
	defer spare.Close()
	type secretive struct{ Name, role string }
	for want, cfg := range map[string]fleet.Config{
		`Name is "a.b"`:             {Name: "a.b"},
		"Replicas is 6":             {Replicas: 6},
		"there is no URL":           {Options: []nats.Option{nats.Token("x")}},
		"Services is empty":         {Services: []string{""}},
		"clients follow no name":    {PublicAddr: "example.com:7777"},
		"with no query":             {WebSocketURL: "wss://example.com/?server=3"},
		"would lose the field role": {Identities: []any{&secretive{role: "admin"}}},
		"func()":                    {Identities: []any{func() {}}},
		"rooms is in a fleet":       {URL: v.URL(), Host: v.host},
		"peer is in a fleet":        {URL: v.URL(), Host: spare},
		"URL is malformed":          {URL: "nats://game:sesame/x@127.0.0.1:1"},
		"needs JetStream":           {URL: startNATS(t, natsserver.Options{})},
		"replicas":                  {URL: v.URL(), Name: "three", Replicas: 3},
	} {
		_, err := fleet.Join(t.Context(), v.rpc, v.peer, cfg)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "sesame")
		assert.NotErrorIs(t, err, context.DeadlineExceeded, "it waited for what cannot come")
	}
	dialler, err := peer.Client(v.rpc, peer.Config{})
	require.NoError(t, err)
	defer dialler.Close()
	_, err = fleet.Join(t.Context(), v.rpc, dialler, fleet.Config{URL: v.URL()})
	assert.ErrorContains(t, err, "does not listen")
	assert.ErrorContains(t, tryJoin(t, fleet.Config{Host: spare}), "needs the peer")
	_, err = fleet.Join(t.Context(), nil, nil, fleet.Config{})
	assert.ErrorContains(t, err, "nil")
	s.settle()
}
