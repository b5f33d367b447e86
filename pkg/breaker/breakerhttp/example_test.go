package breakerhttp_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func ExampleNewTransport() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	b := breakertest.NewClient().Open("payments", breaker.WithConfig(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 5}}))

	httpClient := &http.Client{
		Transport: breakerhttp.NewTransport(http.DefaultTransport, breakerhttp.Fixed(b)),
		Timeout:   10 * time.Second,
	}

	for sent := 0; ; sent++ {
		response, err := httpClient.Get(server.URL)
		if err != nil {
			fmt.Println(sent, b.Metadata().LastFailure, errors.Is(err, breaker.ErrOpen))
			return
		}
		_ = response.Body.Close()
	}
	// Output: 5 HTTP 502 true
}

func ExampleMiddleware() {
	client := breakertest.NewClient()
	b, mux := client.Open("checkout"), http.NewServeMux()

	handler := breakerhttp.Middleware(breakerhttp.Fixed(b))(mux)

	client.Force(b, breaker.Red)
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(response.Code, response.Header().Get("Retry-After"))
	// Output: 503 1
}

func ExamplePicker() {
	client := breakertest.NewClient()

	names := map[string]string{"pay.example.com": "payments", "tax.example.com": "tax"}
	pick := func(r *http.Request) (*breaker.Breaker, error) {
		if name, ok := names[r.URL.Hostname()]; ok {
			return client.Breaker(r.Context(), name)
		}
		return nil, nil // unguarded
	}

	b, _ := breakerhttp.Picker(pick)(httptest.NewRequest(http.MethodGet, "https://tax.example.com/rates", nil))
	fmt.Println(b.Name())
	// Output: default/tax
}
