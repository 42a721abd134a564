package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed" // for the script
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

const scriptName = "farcall.js"

// script is built from the js directory.
//
//go:embed farcall.js
var script []byte

// A variant is the script in one content encoding.
type variant struct {
	body []byte
	etag string
}

func newVariant(body []byte) variant {
	sum := sha256.Sum256(body)
	return variant{body, fmt.Sprintf(`"%x"`, sum[:12])}
}

var (
	plainScript   = sync.OnceValue(func() variant { return newVariant(script) })
	gzippedScript = sync.OnceValue(func() variant {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, _ = w.Write(script) // writing to memory cannot fail
		_ = w.Close()
		return newVariant(b.Bytes())
	})
)

func serveScript(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		h.Set("Allow", "GET, HEAD")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
		return
	}
	v := plainScript
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		v = gzippedScript
		h.Set("Content-Encoding", "gzip")
	}
	h.Set("Content-Type", "text/javascript; charset=utf-8")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Access-Control-Allow-Origin", "*") // a page on another site cannot import a module without this
	h.Set("Cache-Control", "no-cache")        // so that the script changes with the server
	h.Set("Vary", "Accept-Encoding")
	h.Set("ETag", v().etag)
	http.ServeContent(w, r, scriptName, time.Time{}, bytes.NewReader(v().body))
}
