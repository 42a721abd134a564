// Package inspect serves a web page that shows the inside of a running program:
// its connections, calls, streams and rooms, and what it replicates.
//
//	http.Handle("/debug/farcall/", inspect.Handler(rpc, world))
//	go http.ListenAndServe("127.0.0.1:6060", nil)
//
// The page changes nothing, but it shows every replicated value and every
// client's address, and it has no authentication. Serve it on loopback, or
// behind authentication of your own.
package inspect

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// The page asks for one view each second. The first request starts a watch (watch.go), which
// samples the program once a second; a view is a page of its last sample (answer.go). Only
// the nodes are read on request, inside the world's Tick (survey.go).

// Handler returns the inspector of r and w. Only w may be nil. The handler ignores the
// request's path, so it can be mounted anywhere. It is safe for concurrent use.
//
// It finds by itself the rooms of a room.Host on r, each room's world, and a
// world's motion.Motion.
//
// It measures only from when the page is opened until 30 s after it was last
// looked at. Otherwise it holds no interceptor, timer or goroutine.
//
// Against DNS rebinding, it answers plain HTTP only if the request's Host is an
// IP address or localhost. To serve it under another name, use HTTPS, or wrap it
// in a handler that checks the name and passes on a request for "localhost".
func Handler(r *rpc3.RPC, w *replica.World) http.Handler {
	if r == nil {
		panic("inspect: Handler needs an RPC")
	}
	return &inspector{rpc: r, world: w, run: rand.Text()[:8]}
}

type inspector struct {
	rpc   *rpc3.RPC
	world *replica.World
	run   string // see answer.Run

	mu    sync.Mutex
	lease lease
}

func (in *inspector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", page().policy)
	header.Set("Cache-Control", "no-store")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")

	site := r.Header.Get("Sec-Fetch-Site")
	switch {
	case r.TLS == nil && !cannotBeRebound(r.Host):
		http.Error(w, fmt.Sprintf("inspect: %q is refused, since another site could make a name lead here; "+
			"use an IP address, localhost or HTTPS", r.Host), http.StatusForbidden)
	case r.Method != http.MethodGet:
		header.Set("Allow", http.MethodGet)
		http.Error(w, "inspect: the inspector is read-only, and takes only GET", http.StatusMethodNotAllowed)
	case !r.URL.Query().Has("view"):
		header.Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(page().html) // it fails only if the browser has gone
	case site == "cross-site" || site == "same-site":
		http.Error(w, "inspect: only the inspector's own page may ask for its data", http.StatusForbidden)
	default:
		in.serveView(w, r)
	}
}

// cannotBeRebound reports whether host is reached without asking a DNS server.
func cannotBeRebound(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost")
}

func (in *inspector) serveView(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.Query())
	var a answer
	if err == nil {
		if q.run != "" && q.run != in.run {
			q.forgetIDs()
		}
		a, err = answerQuery(r.Context(), in.look(), q)
	}
	if err != nil {
		if bad, ok := errors.AsType[*badQuery](err); ok {
			w.Header().Set("Farcall-Bad-Key", bad.key) // the page drops it from its address, and asks again
		}
		http.Error(w, "inspect: "+err.Error(), http.StatusBadRequest)
		return
	}
	a.Run = in.run
	body, err := json.Marshal(a)
	if err != nil {
		http.Error(w, "inspect: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // as above
}

// look returns the watch, which it starts or keeps going.
func (in *inspector) look() *watch {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.lease.watch == nil {
		time.AfterFunc(sampleEvery, in.sampleOrStop)
	}
	return in.lease.look(in.rpc, in.world)
}

func (in *inspector) sampleOrStop() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.lease.sampleOrEnd() {
		time.AfterFunc(sampleEvery, in.sampleOrStop)
	}
}
