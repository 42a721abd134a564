package browsertest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/skip"
)

// devtools speaks the Chrome DevTools Protocol over two pipes. Each message is JSON, and ends with a zero byte.
type devtools struct {
	t                 *testing.T
	commands, replies *os.File
	reader            *bufio.Reader
	session           string
	lastID            int
}

type params map[string]any

func findChromium(t *testing.T) string {
	if runtime.GOOS == "windows" {
		skip.Aloud(t, "the page is not played, as Windows cannot pass the pipes that drive a browser")
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	skip.Aloud(t, "the page is not played, as neither chromium nor google-chrome is installed")
	return ""
}

func launch(t *testing.T) *devtools {
	path := findChromium(t)
	// t.TempDir would fail the test if one of the browser's processes wrote there late.
	profile, err := os.MkdirTemp("", "browsertest")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	cmd := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--disable-gpu", "--no-first-run", "--no-startup-window",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--allow-loopback-in-peer-connection", "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	input, commands, err := os.Pipe()
	require.NoError(t, err)
	defer input.Close()
	replies, output, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	cmd.ExtraFiles = []*os.File{input, output}
	cmd.Env = append(os.Environ(), "HOME="+profile)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = commands.Close() // the browser takes that as the order to quit
		kill := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		_ = cmd.Wait() // its exit code says nothing of the page
		_ = replies.Close()
	})
	return &devtools{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
}

// call runs a command, and decodes its reply into result, unless that is nil.
func (d *devtools) call(method string, args params, result any) {
	d.t.Helper()
	require.NoError(d.t, d.try(method, args, result), method)
}

// try is call for a command that the browser may refuse.
func (d *devtools) try(method string, args params, result any) error {
	d.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{d.lastID, d.session, method, args})
	require.NoError(d.t, err)
	_, err = d.commands.Write(append(command, 0))
	require.NoError(d.t, err)

	reply := d.await(d.lastID)
	if reply.Error != nil {
		return fmt.Errorf("the browser answered %s", reply.Error)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(reply.Result, result)
}

// A message is a reply, or an event.
type message struct {
	ID                    int
	Method                string
	Result, Error, Params json.RawMessage
}

func (d *devtools) await(id int) message {
	require.NoError(d.t, d.replies.SetReadDeadline(time.Now().Add(patience)))
	for {
		data, err := d.reader.ReadBytes(0)
		require.NoError(d.t, err, "waiting for the browser")
		var m message
		require.NoError(d.t, json.Unmarshal(data[:len(data)-1], &m))
		if m.Method == "Runtime.exceptionThrown" {
			d.t.Fatalf("the page threw %s", m.Params)
		}
		if m.ID == id {
			return m
		}
	}
}
