// Command pod is a workload that is built against the last release, and does as it is
// told over HTTP. GET /NAME?ok=1&fail=3 makes that many calls through breaker NAME, and
// answers with how many ran and with the breaker's metadata.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"strconv"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func main() {
	client, err := breaker.New(breaker.WithRedisURL(os.Args[2]), breaker.WithNamespace("default"), breaker.WithNode("old-node"))
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("GET /{name}", func(w http.ResponseWriter, r *http.Request) {
		b, err := client.Breaker(r.Context(), r.PathValue("name"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		var answer struct {
			Ran int
			breaker.Metadata
		}
		call := func(count string, result error) {
			n, _ := strconv.Atoi(r.FormValue(count))
			for range n {
				_ = b.Do(r.Context(), func(context.Context) error {
					answer.Ran++
					return result
				})
			}
		}
		call("ok", nil)
		call("fail", errors.New("the dependency is down"))
		answer.Metadata = b.Metadata()
		_ = json.NewEncoder(w).Encode(answer)
	})
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
