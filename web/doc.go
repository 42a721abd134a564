// Package web lets browsers connect to a peer: by WebRTC data channels on the UDP
// port that it already has, or by WebSocket where UDP is blocked. It needs no
// signalling server, and for WebRTC no domain name or certificate authority.
//
//	gateway, err := web.Accept(server, web.Config{})
//	addr := gateway.Addr()            // for the page
//	http.Handle("/farcall/", gateway) // WebSocket, and the client as /farcall/farcall.js
//
// On the server a browser is an ordinary [peer.Conn], under the same admission,
// bans, limits and contracts. A Go program connects with [Dial], also when it is
// built for the browser with GOOS=js.
package web
