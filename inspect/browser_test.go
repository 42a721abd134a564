package inspect

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/replica"
)

const markup = `<img src=x onerror=alert(1)><b>bold</b>`

var quote = regexp.QuoteMeta

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// A stage is a rig in real time, whose inspector is served to a browser.
type stage struct {
	*rig
	browser *browser
	server  *httptest.Server
	served  atomic.Pointer[http.Handler]
	loop    sync.Mutex   // held to touch the game, once it runs
	frozen  sync.RWMutex // held to keep the server from answering
}

func (s *stage) serve(h http.Handler) { s.served.Store(&h) }

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.frozen.RLock()
	defer s.frozen.RUnlock()
	(*s.served.Load()).ServeHTTP(w, r)
}

func (s *stage) do(fn func()) {
	s.loop.Lock()
	defer s.loop.Unlock()
	fn()
}

// show starts the game, and opens the page.
func (s *stage) show(fragment string) *tab {
	var running sync.WaitGroup
	running.Go(func() {
		for s.t.Context().Err() == nil {
			s.do(func() { s.Run(0) })
			time.Sleep(time.Millisecond)
		}
	})
	s.t.Cleanup(running.Wait)
	return s.browser.open(s.t, s.server.URL+"/debug#"+fragment, 1280, 800)
}

// The scenes share one browser and run side by side, as they mostly wait for the page's next refresh.
func TestInABrowser(t *testing.T) {
	b := launch(t)
	var scenes sync.WaitGroup
	for name, scene := range map[string]func(*testing.T, *stage){
		"markup stays text":                     markupStaysText,
		"streams and rooms":                     streamsAndRooms,
		"silent and closed do not look healthy": silentAndClosed,
		"a frozen server does not read Live":    frozenServer,
		"a restart or a reset is announced":     breaksAreAnnounced,
		"pausing freezes the data":              pausingFreezes,
		"keys, bad addresses and phones":        keysAddressesAndPhones,
	} {
		scenes.Go(func() {
			t.Run(name, func(t *testing.T) {
				s := &stage{rig: newRigWith(t, addMotion, "ada", markup), browser: b}
				s.serve(s.handler)
				s.server = httptest.NewServer(http.StripPrefix("/debug", s))
				t.Cleanup(s.server.Close)
				scene(t, s)
			})
		})
	}
	scenes.Wait()
}

// seeAsText waits for each text, and checks that no markup has become an element.
func (p *tab) seeAsText(selector string, wanted ...string) {
	p.t.Helper()
	for _, text := range wanted {
		p.see(selector, quote(text))
	}
	assert.Zero(p.t, eval[int](p, `document.querySelectorAll("body img, body b").length`), "elements made from markup")
}

func markupStaysText(t *testing.T, s *stage) {
	ada := &player{Name: markup, Ammo: math.MaxInt64, Speed: math.NaN()}
	s.spawn(&crate{}, replica.ChildOf(s.spawn(ada, replica.OwnedBy(s.Server.Client(s.conn(0))))))
	server, client := s.Cluster.Server.RPC, s.Cluster.Clients[1].RPC
	server.MustRegister("Fail"+markup, errors.New)
	s.Simulate = func() { assert.NoError(t, client.Call("Fail"+markup, "because "+markup)) }

	p := s.show("")
	p.see("#listing", "2 open: 2 udp")
	p.press("j", "j")
	p.seeAsText("aside h2", fmt.Sprintf("#%d %s", s.conn(1).ID(), markup))
	p.enter("filter", "<b>nobody</b>")
	p.seeAsText("#listing .empty", "<b>nobody</b>")

	p.press("2")
	p.click("td:first-child", "Fail")
	p.seeAsText("aside", "Fail"+markup, "because "+markup)
	p.press("3")
	p.see("td:first-child", quote("Player|Ammo|Name|Speed|Target"))
	p.see("figcaption", quote("Inputs|Inputs waiting to run|Rewinds"))

	p.press("4")
	p.see("tbody", "Crate")
	p.press("j")
	p.seeAsText("aside", markup, "9223372036854775807owner Sent only to the node’s owner.", "NaN", fmt.Sprint(ada.NetworkID()))
	p.enter("client", fmt.Sprint(s.conn(0).ID()))
	p.see(".field:nth-of-type(2)", `delivered at tick \d+ The client has it`)

	s.serve(Handler(s.Cluster.Clients[0].RPC, s.Clients[0]))
	p.see("#notice", "restarted")
	p.click("td:first-child", "Player")
	assert.Contains(t, p.see("aside", "9223372036854775807"), "Only the server’s inspector can say")
	assert.Empty(t, p.text("#client, .reason"), "a client explains nothing")
	p.press("3")
	p.see("figcaption", quote("Inputs not yet confirmed|Correction|Others are shown behind by|Rewinds"))
}

func streamsAndRooms(t *testing.T, s *stage) {
	s.hostRooms()
	match, err := s.host.Create(t.Context(), "match", map[string]string{"map": markup})
	require.NoError(t, err)
	s.addStuckRoom(strings.Repeat("long", 15))
	s.openStream("Count" + markup)

	p := s.show("view=streams")
	p.click("td:first-child", "Count")
	p.seeAsText("aside", "Count"+markup, "Blocked: the other end’s reader is behind")

	p.press("6")
	p.click("td:first-child", "match")
	p.seeAsText("aside", "map="+markup)
	p.click("aside a", "Nodes")
	p.seeAsText("#room", "Inside the room match", markup)
	p.see("tbody", `^Crate.*"in a room"$`)
	match.Close()
	p.see("#alert", "The room closed at")
	p.press("6")
	p.see("aside figure", "rate–.*closed$")
	p.see("#listing td[data-label=Ticks]", "^stalled$")
	p.press("4")
	p.click("#leave", "Back")
	p.see("#listing", "0 in the world")
}

func silentAndClosed(t *testing.T, s *stage) {
	s.cut(0)
	p := s.show("")
	p.see("#listing tbody tr:first-child", `adaudpsilent \d+ s–`)
	p.see("#listing tbody tr:last-child", `ms0\.0%`)
	p.see(".charts figure:first-child .readings", "silent1")
	p.resize(320, 640)
	assert.Empty(t, p.spilling(".charts figure"))

	p.visit(fmt.Sprint("conn=", s.conn(1).ID()))
	p.see("aside .readings", `^smoothed[\d.]+ ms`)
	s.do(func() { s.Leave(1) })
	p.see("aside", "Closed at")
	assert.NotRegexp(t, `\d`, p.text("aside .readings"), "what has closed has no present figures")
	assert.NotContains(t, p.text("aside .axis"), "now")
}

func frozenServer(t *testing.T, s *stage) {
	p := s.show("")
	p.resize(320, 640)
	p.see("#status", "Live")
	header := p.box("header")
	s.frozen.Lock()
	thaw := sync.OnceFunc(s.frozen.Unlock)
	defer thaw()
	assert.Equal(t, "No answer", p.see("#status", "^No"), "it says so before it gives the request up")
	p.see("#alert", `This is \d+ s old`)
	assert.Equal(t, header.Bottom, p.box("header").Bottom, "a longer status does not move the page")
	assert.Equal(t, "Loading", eval[string](p, `{
		const pause = document.getElementById("pause");
		pause.click();
		pause.click();
		document.getElementById("status").textContent;
	}`), "on resuming, the server has yet to be asked")
	p.press("2")
	assert.Equal(t, "No answer", p.see("#status", "^No"), "nor does a view that has no data yet go on loading")
	thaw()
	p.see("#status", "Live")
}

// addRefusals puts n rows in the list of what has closed.
func (s *stage) addRefusals(n int) {
	for i := range n {
		s.handler.(*inspector).look().refused(observe.Refusal{Stage: transport.AtPeer, Cause: fmt.Errorf("number %d", i)})
	}
}

func breaksAreAnnounced(t *testing.T, s *stage) {
	p := s.show(fmt.Sprint("conn=", s.conn(0).ID()))
	p.see("aside h2", "ada")
	before := p.fragment()
	s.do(s.addMisfit)
	p.see("#closed", `1 since \d\d:\d\d:\d\d.*\d\d:\d\d:\d\d.*refused by the world wrong version`)

	s.addRefusals(maxRecent + 2)
	p.see("#closed", "; 3 older dropped")

	in := s.handler.(*inspector)
	in.mu.Lock()
	in.lease.watch.stop()
	in.lease.watch = startWatch(in.rpc, in.world) // as when the page has been hidden for long
	in.mu.Unlock()
	p.see("#notice", "The counts and lists were reset")
	p.click("#dismiss", "")
	p.see("#notice", "^$")

	// In the next run the ID is in use too. It is slow to answer the page's second request, which has no ID.
	next, checked := Handler(s.Cluster.Server.RPC, s.Server), make(chan struct{})
	release := sync.OnceFunc(func() { close(checked) })
	defer release()
	s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("conn") {
			<-checked
		}
		next.ServeHTTP(w, r)
	}))
	p.see("#notice", "restarted.*selection was dropped")
	assert.Empty(t, p.text("aside, tbody tr"), "no row of the last run is left to select")
	release()
	p.click("#dismiss", "")
	p.visit(before)
	p.see("#notice", "selection was dropped")
	assert.NotContains(t, p.fragment(), "conn=")

	p.click("#dismiss", "")
	p.see("#listing", "ada")
	p.press("p")
	s.serve(Handler(s.Cluster.Clients[0].RPC, nil))
	p.press("2")
	p.see("#notice", "Paused.*restarted")
	p.press("1")
	assert.NotContains(t, p.see("#listing", "open"), "ada", "nor is one left in a paused view")
}

func pausingFreezes(t *testing.T, s *stage) {
	first, second := &crate{Label: "old"}, &player{Name: "old"}
	s.spawn(&crate{Label: "child"}, replica.ChildOf(s.spawn(first)))
	s.spawn(second)
	p := s.show("view=nodes")
	p.see("tbody", "Player")
	p.press("p")
	s.do(func() { first.Label, second.Name = "new", "new" })
	var asked atomic.Int32
	s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("node") || r.URL.Query().Get("sort") == "-age" {
			asked.Add(1)
		}
		s.handler.ServeHTTP(w, r)
	}))

	p.click("th a", "ID, by age")
	p.see(".pick", `^Player\|Crate\|Crate$`)
	p.click(".pick", "Crate")
	p.see("aside", `Label: "old"`)
	p.press("ArrowLeft")
	p.see(".pick", `^Player\|Crate$`)
	p.enter("filter", "child")
	p.see(".pick", `^Crate\|Crate$`)
	assert.Zero(t, asked.Load(), "requests while paused")

	s.addRefusals(recentPageSize + 1)
	p.press("1")
	p.click("td", "ada")
	p.see("aside h2", "ada")
	p.see("#closed", "filtering reach only the 10 rows")
	p.press("4")
	p.see("#notice", `Paused: this view is as it was at \d\d:`)
	assert.NotContains(t, p.see("tbody", "Player"), "new", "the view is still frozen on returning to it")
	p.press("p")
	p.see("tbody", `Name: "new"`)
}

func keysAddressesAndPhones(t *testing.T, s *stage) {
	s.spawn(&crate{Label: "child"}, replica.ChildOf(s.spawn(&crate{Label: strings.Repeat("long ", 20)})))
	for i := 3; i <= 2*pageSize; i++ { // the second page is full, so it reuses the last row of the first
		s.spawn(&crate{Label: fmt.Sprint("row", i)})
	}
	p := s.show("view=nodes&node=x&conn=-1&sort=<b>bad</b>")
	p.see("#notice", `Part of the address was ignored.*not "<b>bad</b>"`)
	p.see("#status", "Live")
	assert.Equal(t, "#view=nodes", p.fragment())
	p.see("#alert", "^$")

	p.click("td:last-child", "row49")
	p.press("ArrowDown")
	p.see("tr.selected", "row50")
	p.press("]")
	p.see("tbody", "row55")
	p.press("j")
	p.see("tr.selected", "row51")
	p.press("j", "[")
	p.see("aside", "row52")
	p.click("td:last-child", "long")
	p.press("ArrowLeft")
	p.see("tr.selected", `\+1`)
	assert.True(t, eval[bool](p, `document.activeElement.matches("tr.selected .pick")`), "the focus outlasts a refresh")
	p.press("Escape")

	s.do(func() {
		parent := s.spawn(&crate{})
		for range 10 {
			parent = s.spawn(&crate{}, replica.ChildOf(parent))
		}
		s.spawn(&player{Name: "deep"}, replica.ChildOf(parent))
	})
	p.enter("filter", "deep")
	p.see("tbody", "Player")
	assert.Empty(t, p.spilling("td.tree"), "a deep node's type can be read")

	for _, width := range []float64{320, 390} {
		const height = 640
		p.resize(int(width), height)
		p.visit("view=nodes")
		p.see("tbody", "long")
		p.click(".pick", "Crate")
		p.see("aside .value", "long")
		assert.Greater(t, p.box("aside .value").Width, width*0.8, "a value has the width of the screen")
		p.press("Escape")
		p.click("td:last-child", "row40")
		p.see("aside .value", "row40")
		details := p.box("aside")
		assert.True(t, details.Top >= 0 && details.Bottom <= height, "the details are on the screen: %+v", details)
		assert.Less(t, p.box("tr.selected .pick").Top, details.Top, "and do not cover their row")

		p.visit("view=connections")
		p.see("#listing", "ada")
		id, loss := p.box("#listing td[data-label=ID]"), p.box("#listing td[data-label=Loss]")
		assert.True(t, id.Left >= 0 && loss.Width > 0 && loss.Right <= width, "ID %+v, loss %+v", id, loss)
		assert.Empty(t, p.spilling("html"))
		p.enter("filter", strings.Repeat("W", 60))
		p.see("#listing", "Nothing matches")
		assert.Empty(t, p.spilling("html"))
	}
}
