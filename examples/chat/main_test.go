package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func startServer(t *testing.T) (server *exampletest.Process, addr string) {
	server = exampletest.Start(t, "serve", "127.0.0.1:0")
	return server, server.Expect(`join '(.+)' NAME`)[1]
}

func startClient(t *testing.T, addr, name string) *exampletest.Process {
	client := exampletest.Start(t, "join", addr, name)
	client.Expect(`^\* ` + name + ` joined\n`)
	return client
}

func TestMembersHearEachOtherComeTalkAndGo(t *testing.T) {
	server, addr := startServer(t)
	ada, bob := startClient(t, addr, "ada"), startClient(t, addr, "bob")
	ada.Expect(`^\* bob joined\n`)

	ada.Type("héllo, 世界")
	ada.Expect(`^<ada> héllo, 世界\n`)
	bob.Expect(`^<ada> héllo, 世界\n`)
	bob.Type("/who")
	bob.Expect(`^\* here: ada, bob\n`)

	bob.Type("last words")
	bob.CloseInput()
	assert.Zero(t, bob.Wait())
	ada.Expect(`^<bob> last words\n\* bob left\n`)
	ada.Type("/quit")
	assert.Zero(t, ada.Wait())
	server.Expect(`^\* ada left\n`)
}

func TestControlCharactersNeverReachATerminal(t *testing.T) {
	_, addr := startServer(t)
	ada, bob := startClient(t, addr, "ada"), startClient(t, addr, "bob")
	bob.Type("a\x1b[2Jb\rc\u009bd\u202ee\xfff")
	assert.Equal(t, "a\ufffd[2Jb\ufffdc\ufffdd\ufffde\ufffdf", ada.Expect(`^<bob> (.*)\n`)[1])
}

func TestRefusalsSayWhy(t *testing.T) {
	_, addr := startServer(t)
	ada := startClient(t, addr, "ada")
	ada.Type(strings.Repeat("x", maxText+1))
	ada.Expect(`^! .*a message may have 1000 bytes, and this has 1001\n`)

	unpinned, _, _ := strings.Cut(addr, "#")
	for _, c := range []struct{ addr, name, why string }{
		{addr, "ada", "ada is here already"},
		{addr, "<ada> hi", "a name has 1 to 20 letters"},
		{unpinned, "bob", "certificate not trusted"},
	} {
		client := exampletest.Start(t, "join", c.addr, c.name)
		assert.Equal(t, 1, client.Wait())
		assert.Contains(t, client.Output(), c.why)
	}
}

func TestClientsHearThatTheServerStopped(t *testing.T) {
	server, addr := startServer(t)
	ada := startClient(t, addr, "ada")
	server.Interrupt()
	assert.Zero(t, server.Wait())
	assert.Equal(t, 1, ada.Wait())
	assert.Contains(t, ada.Output(), "closed by the other end")
}

func TestWrongArgumentsPrintTheUsage(t *testing.T) {
	chat := exampletest.Start(t, "join")
	assert.Equal(t, 2, chat.Wait())
	assert.Equal(t, usage+"\n", chat.Output())
}
