// Package e2e tests the TypeScript client against a real server, in Node and in real browsers.
//
// The scenarios are in js/test/e2e. Each plays on a stage of its own: a server,
// relays on loopback that can spoil the way to it, and a page. The Go client plays most of them
// too, as WebAssembly in Chromium, from internal/wasm. By default the
// quick ones run in Node, if "npm ci" has been run in js/. The rest need a flag,
// and with it nothing is skipped:
//
//	go test ./js/e2e -browsers
//	go test ./js/e2e -browsers -run 'Scenarios/firefox/webrtc/loss'
package e2e
