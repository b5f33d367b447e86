package recipes_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

var threeInARow = breaker.WithConfig(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 3}, Recovery: breaker.Recovery{CoolOff: time.Minute}})

func get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body)), errors.Join(err, response.Body.Close())
}

func TestARequestsRetriesAreOneCallAndARejectionIsNotRetried(t *testing.T) {
	var attempts atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		attempts.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	b, retries := breakertest.NewClient().Open("payments", threeInARow), retryablehttp.NewClient()
	retries.RetryMax, retries.RetryWaitMax, retries.Logger = 9, time.Millisecond, nil
	client := retryingClient(b, retries)

	for range 3 {
		lab.Must(t, lab.Equal("the color", b.Color(), breaker.Green))
		got, err := get(client, server.URL)
		lab.Must(t, errors.Join(err, lab.Equal("the answer", got, "502 ")))
	}
	_, err := get(client, server.URL)
	lab.Must(t, errors.Join(
		lab.Equal("being rejected", errors.Is(err, breaker.ErrOpen), true),
		lab.Equal("attempts", attempts.Load(), 30),
		lab.Equal("the last failure", b.Metadata().LastFailure, "HTTP 502"),
		lab.Equal("Stats", b.Stats(), breaker.Stats{Failures: 3, Rejected: 1, Color: breaker.Red})))
}

func TestGinStreamsAndKeepsItsHealthCheck(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.GET("/healthz", func(c *gin.Context) { c.String(http.StatusOK, "well") })
	router.GET("/count", func(c *gin.Context) {
		n := 0
		c.Stream(func(w io.Writer) bool {
			n++
			_, _ = fmt.Fprint(w, n)
			return n < 3
		})
	})
	client := breakertest.NewClient()
	b := client.Open("checkout", threeInARow)
	server := httptest.NewServer(guardedRouter(b, router))
	defer server.Close()
	want := func(path, answer string) {
		t.Helper()
		got, err := get(server.Client(), server.URL+path)
		lab.Must(t, errors.Join(err, lab.Equal(path, got, answer)))
	}
	want("/count", "200 123")
	lab.Must(t, lab.Equal("Stats", b.Stats(), breaker.Stats{Successes: 1}))
	client.Force(b, breaker.Red)
	want("/count", "503 Service Unavailable\n")
	want("/healthz", "200 well")
}

func TestACompletionCountsByHowItsStreamEnds(t *testing.T) {
	const tokens = "data: a\n\ndata: b\n\n"
	for name, c := range map[string]struct {
		status  int
		stream  string
		stalls  bool
		want    breaker.Stats
		emitted string
	}{
		"whole":          {200, tokens + "data: [DONE]\n\n", false, breaker.Stats{Successes: 1}, "ab"},
		"cut short":      {200, tokens, false, breaker.Stats{Failures: 1}, "ab"},
		"an error event": {200, tokens + "event: error\n", true, breaker.Stats{Failures: 1}, "ab"},
		"stalled":        {200, tokens, true, breaker.Stats{Failures: 1}, "ab"},
		"overloaded":     {529, "", false, breaker.Stats{Failures: 1}, ""},
		"a bad prompt":   {400, "", false, breaker.Stats{Ignored: 1}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.stream)
				if w.(http.Flusher).Flush(); c.stalls {
					<-r.Context().Done()
				}
			}))
			defer server.Close()
			b := breakertest.NewClient().Open("llm", threeInARow)
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
			lab.Must(t, err)
			var emitted strings.Builder
			err = complete(b, request, 2*time.Second, func(data string) { emitted.WriteString(data) })
			lab.Must(t, errors.Join(
				lab.Equal("succeeding", err == nil, c.want.Successes == 1),
				lab.Equal("Stats", b.Stats(), c.want),
				lab.Equal("the text", emitted.String(), c.emitted)))
		})
	}
}
