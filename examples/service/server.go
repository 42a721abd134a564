package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/health"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// A Shop is one replica. A real one would keep its stock in a database that all replicas share.
type Shop struct{}

const stock = 3

// Price changes nothing, so it is safe to run twice.
func (Shop) Price(item string) int { return 10 * len(item) }

// Buy must not run twice.
func (Shop) Buy(c *rpc3.Caller, item string, count int) error {
	if err := c.SetReplyHeader(replicaHeader, c.Peer().Addr().String()); err != nil {
		return err
	}
	if count > stock {
		return errors.WithDetail(OutOfStock, Shortage{Left: stock})
	}
	fmt.Printf("sold %d of %q to %q\n", count, item, c.Header(customerHeader))
	return nil
}

// serve runs a replica until ctx ends. All replicas share a key, and so a fingerprint.
func serve(ctx context.Context, addr, keyFile, healthAddr string) error {
	cert, err := peer.LoadOrCreateCertificate(keyFile)
	if err != nil {
		return err
	}
	rpc := rpc3.New(rpc3.Config{})
	if err := rpc.RegisterService("Shop", Shop{}); err != nil {
		return err
	}
	server, err := peer.Listen(addr, rpc, peer.Config{Certificate: cert})
	if err != nil {
		return err
	}
	defer server.Close()

	probe, err := health.Register(rpc, server, nil)
	if err != nil {
		return err
	}
	probes, err := net.Listen("tcp", healthAddr)
	if err != nil {
		return err
	}
	web := &http.Server{Handler: probe, ReadHeaderTimeout: time.Second}
	defer web.Close()
	go func() { _ = web.Serve(probes) }() // until Close
	fmt.Printf("serving at %s\nhealth at http://%v\n", server.DialAddr(), probes.Addr())

	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}
