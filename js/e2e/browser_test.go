package e2e_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/skip"
)

// A browserKind says how to start a headless browser that reaches nothing but loopback.
type browserKind struct {
	name     string
	programs []string
	args     func(t *testing.T, profile string) []string
}

var chromium = browserKind{
	name:     "chromium",
	programs: []string{"chromium", "google-chrome"},
	args: func(_ *testing.T, profile string) []string {
		args := []string{
			"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--no-proxy-server", "--user-data-dir=" + profile,
			"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
			"--allow-loopback-in-peer-connection", "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox") // it does not start as root otherwise
		}
		return args
	},
}

var firefox = browserKind{
	name:     "firefox",
	programs: []string{"firefox-esr", "firefox"},
	args: func(t *testing.T, profile string) []string {
		require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600))
		return []string{"--headless", "--no-remote", "--profile", profile}
	},
}

// Without the permission, Firefox uses only the interface of the default route, from which it never tries loopback.
const firefoxPreferences = `
user_pref("permissions.default.microphone", 1);
user_pref("permissions.default.camera", 1);
user_pref("media.peerconnection.ice.loopback", true);
user_pref("media.peerconnection.ice.obfuscate_host_addresses", false);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("browser.startup.homepage_override.mstone", "ignore");
user_pref("browser.newtabpage.enabled", false);
user_pref("devtools.console.stdout.content", true);
`

// framesPage shows each URL that it is sent in a frame, and removes it when it is sent again.
const framesPage = `<!doctype html><body><script>
const frames = new Map();
new EventSource("/frames").onmessage = ({ data: url }) => {
  if (frames.has(url)) {
    frames.get(url).remove();
    frames.delete(url);
  } else {
    frames.set(url, document.body.appendChild(Object.assign(document.createElement("iframe"), { src: url, allow: "camera; microphone" })));
  }
};
</script>`

// A browser is one running process, which shows any number of pages at once.
type browser struct{ frames chan string }

// launch starts a browser, which lasts as long as the test.
func launch(t *testing.T, kind browserKind) *browser {
	if !*browsers {
		skip.Aloud(t, needsBrowsers)
	}
	path := findProgram(t, kind.programs...)
	b := &browser{frames: make(chan string)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, framesPage) })
	mux.HandleFunc("GET /frames", b.streamFrames)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	profile := t.TempDir()
	cmd := exec.Command(path, append(kind.args(t, profile), server.URL)...)
	cmd.Env = append(os.Environ(), "HOME="+profile)
	start(t, cmd)
	return b
}

func (b *browser) streamFrames(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for {
		select {
		case url := <-b.frames:
			fmt.Fprintf(w, "data: %s\n\n", url)
			w.(http.Flusher).Flush()
		case <-r.Context().Done():
			return
		}
	}
}

// open shows a page until the test ends.
func (b *browser) open(t *testing.T, url string) {
	toggle := func() {
		select {
		case b.frames <- url:
		case <-time.After(verdictTimeout):
			t.Fatal("the browser does not ask for pages")
		}
	}
	toggle()
	t.Cleanup(toggle)
}

// start runs a program until the test ends, and shows the end of its output if the test fails.
func start(t *testing.T, cmd *exec.Cmd) {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.WaitDelay = 10 * time.Second // for its children, which hold the output open until they end
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()         // which reports the kill
		if t.Failed() {
			t.Logf("%s wrote:\n%s", cmd.Path, output.Bytes()[max(0, output.Len()-2000):])
		}
	})
}
