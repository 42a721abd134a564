package inspect_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/farcall/farcall/inspect"
	"github.com/farcall/farcall/rpc3"
)

func ExampleHandler() {
	rpc := rpc3.New(rpc3.Config{})

	mux := http.NewServeMux()
	mux.Handle("/debug/farcall/", inspect.Handler(rpc, nil))
	server := httptest.NewServer(mux) // in a program: go http.ListenAndServe("127.0.0.1:6060", mux)
	defer server.Close()

	response, err := http.Get(server.URL + "/debug/farcall/")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.Status, response.Header.Get("Content-Type"))
	// Output: 200 OK text/html; charset=utf-8
}
