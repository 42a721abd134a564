// Package browsertest drives a page in headless Chromium, from an example's tests.
// The browser reaches nothing but 127.0.0.1.
package browsertest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience is how long a test waits for the browser, which may share a slow machine.
const patience = 40 * time.Second

// A Page is a browser's tab. It is for its test's goroutine, and an exception that
// the page's code does not catch fails that test.
type Page struct {
	t        *testing.T
	devtools *devtools
}

// Open starts a browser, which lasts as long as the test. It skips the test if none is installed.
func Open(t *testing.T) *Page {
	t.Helper()
	p := &Page{t, launch(t)}
	var target struct{ TargetID string }
	p.devtools.call("Target.createTarget", params{"url": "about:blank"}, &target)
	var attached struct{ SessionID string }
	p.devtools.call("Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}, &attached)
	p.devtools.session = attached.SessionID
	p.devtools.call("Runtime.enable", nil, nil)
	return p
}

// Go loads a URL, and waits until the new page has replaced the old.
func (p *Page) Go(url string) {
	p.t.Helper()
	p.Text("window.outdated = true")
	p.devtools.call("Page.navigate", params{"url": url}, nil)
	p.Await(`!window.outdated && document.readyState === "complete"`)
}

// Text evaluates JavaScript, and returns the result as a string. It waits for a promise.
func (p *Page) Text(expression string) string {
	p.t.Helper()
	text, err := p.evaluate(expression)
	require.NoError(p.t, err, expression)
	return text
}

// Await waits until a JavaScript expression is true.
func (p *Page) Await(condition string) {
	p.t.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		result, err := p.evaluate("Boolean(" + condition + ")") // which may fail while the page loads
		if result == "true" {
			return
		}
		if time.Since(start) > patience {
			p.t.Fatalf("%s stays false (error: %v). The page says:\n%s", condition, err, p.Text("document.body.innerText"))
		}
	}
}

func (p *Page) evaluate(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	err := p.devtools.try("Runtime.evaluate", params{"expression": "Promise.resolve(" + expression + ").then(String)", "awaitPromise": true}, &reply)
	if err == nil && reply.ExceptionDetails != nil {
		err = fmt.Errorf("it threw %s", reply.ExceptionDetails)
	}
	return reply.Result.Value, err
}

// Hold presses a key, given by its code such as "KeyW", and returns what lets it go.
func (p *Page) Hold(code string) (release func()) {
	send := func(kind string) {
		p.devtools.call("Input.dispatchKeyEvent", params{"type": kind, "code": code, "key": strings.TrimPrefix(code, "Key")}, nil)
	}
	send("keyDown")
	return func() { send("keyUp") }
}

// A Point is in the page's pixels.
type Point struct{ X, Y int }

// Click clicks the mouse.
func (p *Page) Click(at Point) {
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		p.devtools.call("Input.dispatchMouseEvent", params{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1}, nil)
	}
}

// Drag puts a finger down and moves it, and returns what lifts it.
func (p *Page) Drag(from, to Point) (lift func()) {
	send := func(kind string, fingers []params) {
		p.devtools.call("Input.dispatchTouchEvent", params{"type": kind, "touchPoints": fingers}, nil)
	}
	send("touchStart", []params{{"x": from.X, "y": from.Y}})
	send("touchMove", []params{{"x": to.X, "y": to.Y}})
	return func() { send("touchEnd", []params{}) }
}

// Resize gives the page a screen of that size, which takes touches too.
func (p *Page) Resize(size Point) {
	p.devtools.call("Emulation.setDeviceMetricsOverride", params{"width": size.X, "height": size.Y, "deviceScaleFactor": 1, "mobile": false}, nil)
	p.devtools.call("Emulation.setTouchEmulationEnabled", params{"enabled": true}, nil)
}
