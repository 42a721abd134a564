// Package embedded runs a NATS server in this process, on loopback, behind a random password.
package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const startTimeout = 10 * time.Second

// A Server must be closed.
type Server struct {
	// URL has the password in it.
	URL string

	nats *server.Server
	dir  string // JetStream needs one, though the fleet's bucket is in memory
}

// Start returns once the server takes connections.
func Start() (*Server, error) {
	dir, err := os.MkdirTemp("", "farcall-fleet-")
	if err != nil {
		return nil, err
	}
	token := rand.Text()
	s := &Server{dir: dir}
	s.nats, err = server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: token,
		JetStream: true, StoreDir: dir, NoLog: true, NoSigs: true,
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.nats.Start()
	if !s.nats.ReadyForConnections(startTimeout) {
		return nil, errors.Join(errors.New("it cannot listen on 127.0.0.1"), s.Close())
	}
	s.URL = fmt.Sprintf("nats://%s@%s", token, s.nats.Addr())
	return s, nil
}

// Close stops the server, and removes its directory.
func (s *Server) Close() error {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	return os.RemoveAll(s.dir)
}
