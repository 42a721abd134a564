package inspect

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/skip"
)

// patience is how long a test waits for the page, on a machine that may be very busy.
const patience = 30 * time.Second

// A browser is a headless Chromium, driven by its DevTools protocol over a pipe. It is safe for concurrent use.
type browser struct {
	commands *os.File

	mu       sync.Mutex
	lastID   int
	waiting  map[int]chan message
	problems map[string][]string // by session
}

type message struct {
	ID                    int
	Method, SessionID     string
	Params, Result, Error json.RawMessage
}

type params = map[string]any

func launch(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		path, err = exec.LookPath("google-chrome")
	}
	if err != nil || runtime.GOOS == "windows" {
		skip.Aloud(t, "the inspector's page is not tested: that needs chromium or google-chrome on PATH, and not Windows")
	}
	profile, err := os.MkdirTemp("", "inspect") // not t.TempDir, which fails if a helper process writes there late
	require.NoError(t, err)
	cmd := exec.Command(path, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir="+profile, "--no-startup-window")
	// The tabs share one renderer, and Chromium starts none for pages of its own. That saves CPU time.
	cmd.Args = append(cmd.Args, "--process-per-site", "--disable-extensions",
		"--disable-features=SpareRendererForSitePerProcess,InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	theirInput, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, theirOutput, err := os.Pipe()
	require.NoError(t, err)
	cmd.ExtraFiles = []*os.File{theirInput, theirOutput}
	require.NoError(t, errors.Join(cmd.Start(), theirInput.Close(), theirOutput.Close()))

	b := &browser{commands: commands, waiting: map[int]chan message{}, problems: map[string][]string{}}
	var reader sync.WaitGroup
	reader.Go(func() { b.read(bufio.NewReader(replies)) })
	t.Cleanup(func() {
		assert.NoError(t, commands.Close()) // Chromium exits when its pipe closes
		kill := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		kill.Stop()
		assert.NoError(t, replies.Close())
		reader.Wait()
		_ = os.RemoveAll(profile)
	})
	return b
}

func (b *browser) read(replies *bufio.Reader) {
	for {
		var m message
		data, err := replies.ReadBytes(0)
		if err != nil || json.Unmarshal(data[:len(data)-1], &m) != nil {
			return
		}
		b.mu.Lock()
		if reply := b.waiting[m.ID]; reply != nil {
			reply <- m
		}
		violation := m.Method == "Log.entryAdded" && strings.Contains(string(m.Params), `"security"`)
		if violation || m.Method == "Runtime.exceptionThrown" {
			b.problems[m.SessionID] = append(b.problems[m.SessionID], string(m.Params))
		}
		b.mu.Unlock()
	}
}

// A tab is a page, used as a person would. It fails its test if its script throws.
type tab struct {
	t       *testing.T
	browser *browser
	session string
}

func (b *browser) open(t *testing.T, address string, width, height int) *tab {
	p := &tab{t: t, browser: b}
	var ids struct{ TargetID, SessionID string }
	p.send("Target.createTarget", params{"url": "about:blank"}, &ids)
	p.send("Target.attachToTarget", params{"targetId": ids.TargetID, "flatten": true}, &ids)
	p.session = ids.SessionID
	t.Cleanup(func() {
		p.send("Page.close", nil, nil)
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.Empty(t, b.problems[p.session])
	})
	p.send("Runtime.enable", nil, nil)
	p.send("Log.enable", nil, nil)
	p.send("Emulation.setFocusEmulationEnabled", params{"enabled": true}, nil) // so it is not hidden behind the other tabs
	p.resize(width, height)
	p.send("Page.navigate", params{"url": address}, nil)
	return p
}

// send runs a command, and decodes its result unless that is nil.
func (p *tab) send(method string, with params, result any) {
	p.t.Helper()
	b, reply := p.browser, make(chan message, 1)
	b.mu.Lock()
	b.lastID++
	b.waiting[b.lastID] = reply
	command := params{"id": b.lastID, "method": method, "params": with}
	b.mu.Unlock()
	if p.session != "" {
		command["sessionId"] = p.session
	}
	data, err := json.Marshal(command)
	require.NoError(p.t, err)
	_, err = b.commands.Write(append(data, 0))
	require.NoError(p.t, err)
	select {
	case m := <-reply:
		require.Empty(p.t, string(m.Error), method)
		if result != nil {
			require.NoError(p.t, json.Unmarshal(m.Result, result))
		}
	case <-time.After(patience):
		require.FailNow(p.t, "the browser does not answer", method)
	}
}

// eval returns the value of a script. In format, %q stands for a JavaScript string.
func eval[T any](p *tab, format string, args ...any) T {
	p.t.Helper()
	var out struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}
	p.send("Runtime.evaluate", params{"expression": fmt.Sprintf(format, args...), "returnByValue": true}, &out)
	require.Empty(p.t, string(out.ExceptionDetails))
	return out.Result.Value
}

func (p *tab) resize(width, height int) {
	p.send("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// text returns what the elements show, with a bar between each two.
func (p *tab) text(selector string) string {
	p.t.Helper()
	return eval[string](p, `[...document.querySelectorAll(%q)].map(e => e.textContent).join("|")`, selector)
}

// see waits until the elements' text matches the pattern, and returns it.
func (p *tab) see(selector, pattern string) string {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(30 * time.Millisecond) {
		text := p.text(selector)
		if matches(pattern, text) {
			return text
		}
		if time.Now().After(deadline) {
			require.FailNow(p.t, "the page does not show what it should", "%s has %q, not %s\nthe page: %s", selector, text, pattern, p.text("header, #alert, #notice, #listing"))
		}
	}
}

// click clicks the first of the elements that has the text, once there is one.
func (p *tab) click(selector, text string) {
	p.t.Helper()
	p.see(selector, quote(text))
	at := eval[struct{ X, Y float64 }](p, `{
		const element = [...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q));
		element.scrollIntoView({ block: "nearest" });
		const box = element.getClientRects()[0];
		({ X: box.x + box.width / 2, Y: box.y + box.height / 2 });
	}`, selector, text)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		p.send("Input.dispatchMouseEvent", params{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1}, nil)
	}
}

func (p *tab) press(keys ...string) {
	for _, key := range keys {
		p.send("Input.dispatchKeyEvent", params{"type": "keyDown", "key": key}, nil)
	}
}

// enter gives an input or a menu a value.
func (p *tab) enter(id, value string) {
	eval[bool](p, `{ const e = document.getElementById(%q); e.value = %q; e.dispatchEvent(new Event("input", { bubbles: true })); }`, id, value)
}

func (p *tab) visit(fragment string) { eval[string](p, `location.hash = %q`, fragment) }
func (p *tab) fragment() string      { return eval[string](p, `location.hash`) }

// A box is where an element is, in the window.
type box struct{ Left, Top, Right, Bottom, Width float64 }

func (p *tab) box(selector string) box {
	return eval[box](p, `document.querySelector(%q).getBoundingClientRect().toJSON()`, selector)
}

// spilling returns the text of those elements whose content is wider than they are.
func (p *tab) spilling(selector string) string {
	return eval[string](p, `[...document.querySelectorAll(%q)].filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent).join("|")`, selector)
}
