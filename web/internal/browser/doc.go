// Package browser is the pipes of a Go program that runs in a page, under GOOS=js:
// the browser's own WebSocket, and its own data channels.
package browser
