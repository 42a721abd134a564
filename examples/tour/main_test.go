package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

// transcript is what the tour prints. "…" stands for text that varies, or whose wording is the library's.
const transcript = `== handlers
variadic: 10
caller: "ada" called Hello from 127.0.0.1:…, with a deadline: true
forwarding: jump 3, remote: false
forwarding: jump 3, remote: true
service: QUIET
duplicate: …"Sum": the name is taken…
bad signature: …chan int cannot travel…
registered after Unregister: false
function: Hello(string)
function: Jump(int)
function: Text.Upper(string)
function: Text.Words(string)

== arguments
struct: "final" map[ada:3], spawn at 1,2.5, secret ""
standard types: 2030-01-02 15:00:00 +0000 UTC 1m30s 127.0.0.1:7777 1180591620717411303424
versions: {Name:ada Level:0}
numbers: 200 1
overflow: call Paint: bad arguments: …300…
fraction: call Paint: bad arguments: …1.5…
count: call Paint: bad arguments: …expected 2…
any: int64 and []uint8
raw: 93 01 02 03
unsendable: …["done"]…cannot travel…

== objects
On: 60
OnID: 70
unknown receiver: call Player.Heal: object does not exist…
nested: "the server's ada" and <nil>
by value: "the client's ada"
Deref refused: call Show: forbidden…
Deref: "the client's ada" has 1 HP

== results
Invoke: 3
InvokeAsync: 7
stub: 11
nested: hello, ada
the handler saw: context canceled
deadline exceeded: true

== recipients
a broadcast to nobody: <nil>
one: [ada]
several: [ada eve]
all: [ada bob eve]
all but ada: [bob eve]
this process: [the server]
a closed connection: …connection closed

== delivery
reliability: ReliableOrdered
reliability: Reliable
reliability: ReliableSequenced
reliability: Unreliable
reliability: UnreliableSequenced
priority: Immediate
priority: High
priority: Medium
priority: Low
ran first: channel 2, sent second
ran second: channel 1, sent first
timestamp: shot 1h0m0s ago
receipt: signed for, arrived: true
batch: 1000 calls in … packets
large message: 1048576 bytes

== signals
client: shakes the camera by 1
server: the shield holds
client: shakes the camera by 7
server: the shield fails
server: breaks the windows
server: ada ducks
client: shakes the camera by 9
server: the shield fails
server: breaks the windows

== errors
own code: sold out: true, from "Buy", saying "no swords left"
plain error: call Save: handler failed: the disk is full
panic: call Crash: handler panicked
unregistered: call Retired: function no longer registered
nil: call Buy: bad arguments: …got nil
OnError: call Missing: function not registered

== interceptors
intercepted: Restart in "fr", error: …admins only
guard, before: call Restart: forbidden: admins only
intercepted: LogIn in "fr", error: <nil>
guard, after: <nil>
first vote: <nil>
second vote: …over a limit…

== polling
before Poll: the score is 0
in Poll: a player connected
in Poll: the total is 7

== trust
pinned: <nil>
not pinned: …certificate not trusted…
an impostor is caught: true
the fingerprint survives a restart: true
own roots: <nil>
right password: <nil>
wrong password refused: true
old version refused: true

== connections
ping: "3 of 8 players"
client: welcomed to seat 7
connections: 1
round trip: …s, clock offset: …s
server: goodbye from seat 7
server: closed by the other end: "bedtime"

== netsim
bad link: 200 calls ran, in order: true, with … packets lost
moved to: [fd00::3]:6000
partition: connection timed out

`

func TestEveryTopicShowsWhatItSays(t *testing.T) {
	got := strings.Split(exampletest.Run(t), "\n")
	want := strings.Split(transcript, "\n")
	for i := range min(len(got), len(want)) {
		if regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want[i]), "…", ".*") + "$").MatchString(got[i]) {
			got[i] = want[i]
		}
	}
	assert.Equal(t, transcript, strings.Join(got, "\n"))
}

func TestOnlyTheNamedTopicsRun(t *testing.T) {
	headings := regexp.MustCompile(`(?m)^== .*`).FindAllString(exampletest.Run(t, "signals", "polling"), -1)
	assert.Equal(t, []string{"== signals", "== polling"}, headings)
}

func TestAnUnknownTopicListsThoseThereAre(t *testing.T) {
	tour := exampletest.Start(t, "magic")
	assert.Equal(t, 2, tour.Wait())
	assert.Contains(t, tour.Output(), `no topic "magic"; there are handlers, arguments`)
}
