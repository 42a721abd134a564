package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const wasmPage = `<!doctype html>
<script src="/wasm_exec.js"></script>
<script type="module">
const go = new Go();
try {
  const { instance } = await WebAssembly.instantiateStreaming(fetch("/client.wasm"), go.importObject);
  await go.run(instance);
} finally {
  fetch("/verdict", { method: "POST", body: "the program ended with no verdict" });
}
</script>`

// TestGoInAPage plays the scenarios with the Go client, which is in internal/wasm.
func TestGoInAPage(t *testing.T) {
	b := launch(t, chromium)
	program := filepath.Join(t.TempDir(), "client.wasm")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./internal/wasm")
	build.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)

	serve := func(s *stage) {
		s.mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, wasmPage) })
		s.mux.Handle("GET /client.wasm", http.FileServer(http.Dir(filepath.Dir(program))))
		s.mux.Handle("GET /wasm_exec.js", http.FileServer(http.Dir(filepath.Join(strings.TrimSpace(string(root)), "lib", "wasm"))))
	}
	for _, carrier := range []string{webRTC, webSocket} {
		playAll(t, serve, carrier, goInPage, func(t *testing.T, s *stage) { b.open(t, s.origin) })
	}
}
