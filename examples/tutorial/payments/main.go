// Command payments is the tutorial's dependency. It answers every request with 200.
package main

import (
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: payments HOST:PORT")
	}
	server := &http.Server{
		Addr:              os.Args[1],
		Handler:           http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Millisecond) }),
		ReadHeaderTimeout: time.Second,
	}
	log.Fatal(server.ListenAndServe())
}
