package proxy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// api sends a request to the API, and checks its answer against the OpenAPI file.
func (s *site) api(method, path, body string) answer {
	s.t.Helper()
	a := s.send(s.request(method, "/_signalbox"+path, strings.NewReader(body)))
	checkAgainstOpenAPI(s.t, method, path, body, a)
	return a
}

func (s *site) ask(body string) answer {
	s.t.Helper()
	return s.api(http.MethodPost, "/v1/permits", body)
}

// permit returns the path at which to report a call that must be allowed.
func (s *site) permit(body string) string {
	s.t.Helper()
	a := s.ask(body)
	want(s.t, "the status of "+a.body, a.status, http.StatusCreated)
	var granted struct{ ID string }
	lab.Must(s.t, json.Unmarshal([]byte(a.body), &granted))
	return "/v1/permits/" + granted.ID
}

func (s *site) report(permit, body string) {
	s.t.Helper()
	a := s.api(http.MethodPost, permit, body)
	want(s.t, "the status of "+a.body, a.status, http.StatusNoContent)
}

const pay, failed = `{"breaker": "pay"}`, `{"outcome": "failure"}`

func TestEachOutcomeCountsOnce(t *testing.T) {
	t.Parallel()
	s := start(t, never)
	for said, outcome := range map[string]string{"success": success, "failure": failure, "timeout": failure, "throttled": failure, "ignored": ignored} {
		s.wantOutcome(said, outcome, func() {
			permit, body := s.permit(pay), `{"outcome": "`+said+`"}`
			s.report(permit, body)
			wantError(t, s.api(http.MethodPost, permit, body), http.StatusNotFound, "NoPermit")
		})
	}
	s.wantOutcome("ten reports at once", failure, func() {
		permit := s.permit(pay)
		var reporters sync.WaitGroup
		var accepted atomic.Int64
		for range 10 {
			reporters.Go(func() {
				if response, err := s.client.Post(s.URL+"/_signalbox"+permit, "", strings.NewReader(failed)); err == nil {
					if _ = response.Body.Close(); response.StatusCode == http.StatusNoContent {
						accepted.Add(1)
					}
				}
			})
		}
		reporters.Wait()
		want(t, "the reports accepted", accepted.Load(), 1)
	})
}

func TestReportsTripABreakerForAsLongAsTheDependencyAsks(t *testing.T) {
	t.Parallel()
	s := start(t, lab.Spec(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 1}, Recovery: breaker.Recovery{CoolOff: time.Second, MaxCoolOff: time.Hour}}))
	want(t, "the state", s.api(http.MethodGet, "/v1/breakers/pay", "").body, `{"breaker":"default/pay","color":"Green","admittedPercent":100,"shared":true}`+"\n")
	s.report(s.permit(`{"breaker": "default/pay"}`), `{"outcome": "throttled", "class": "SlowDown", "retryAfterSeconds": 599.5}`)
	s.awaitLastFailure("SlowDown")
	a := s.ask(pay)
	want(t, "the answer", fmt.Sprint(a.status, " ", len(a.header.Get("Retry-After")), " ", a.header.Get("Signalbox-Error")), "503 3 ")
	wantIn(t, s.api(http.MethodGet, "/v1/breakers/default%2Fpay", "").body, `"color":"Red","admittedPercent":0`)
	want(t, "the permits out", s.metric("signalbox_proxy_permits"), 0)
}

func TestPermitsAreBoundedAndExpire(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--max-permits", "2")
	kept := s.permit(pay)
	s.wantOutcome("an expired permit", ignored, func() {
		brief := s.permit(`{"breaker": "pay", "timeoutSeconds": 1}`)
		wantError(t, s.ask(pay), http.StatusTooManyRequests, "TooManyPermits")
		lab.Eventually(t, func() error {
			return lab.Equal("the permits expired", s.metric("signalbox_proxy_permits_expired_total"), 1)
		})
		wantError(t, s.api(http.MethodPost, brief, failed), http.StatusNotFound, "NoPermit")
	})
	s.permit(pay)
	s.report(kept, failed)
}

func TestTheAPIOpensOnlySoManyBreakers(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--max-breakers", "2", "--route", "pay="+serve(t, echoTarget).URL)
	wantError(t, s.ask(`{"breaker": "Not A Name"}`), http.StatusBadRequest, "BadRequest")
	s.permit(`{"breaker": "one"}`)
	want(t, "the status", s.api(http.MethodGet, "/v1/breakers/two", "").status, http.StatusOK)
	wantError(t, s.ask(`{"breaker": "three"}`), http.StatusTooManyRequests, "TooManyBreakers")
	wantError(t, s.api(http.MethodGet, "/v1/breakers/three", ""), http.StatusTooManyRequests, "TooManyBreakers")
	for _, name := range []string{"one", "two", "pay", "default/pay"} {
		s.permit(`{"breaker": "` + name + `"}`)
	}
	want(t, "the breakers open", strings.Count(s.api(http.MethodGet, "/metrics", "").body, "\nsignalbox_client_alone{"), 3)
}

func TestABadRequestToTheAPIIsToldWhy(t *testing.T) {
	t.Parallel()
	s := start(t, never)
	permit := s.permit(pay)
	for _, c := range []struct{ path, body, why string }{
		{"/v1/permits", "", "must be a JSON object"},
		{"/v1/permits", "breaker=" + secret, "must be a JSON object"},
		{"/v1/permits", "[]", "the body cannot be a JSON array"},
		{"/v1/permits", "{}", "a breaker's name looks like"},
		{"/v1/permits", pay + pay, "more after its JSON object"},
		{"/v1/permits", `{"breaker": 7}`, "breaker cannot be a JSON number"},
		{"/v1/permits", `{"breaker": "pay", "timeout": 5}`, `unknown field \"timeout\"`},
		{"/v1/permits", `{"breaker": "pay", "timeoutSeconds": 0}`, "timeoutSeconds must be from 0.001 to 3600"},
		{"/v1/permits", `{"breaker": "pay", "timeoutSeconds": 1e300}`, "timeoutSeconds must be from"},
		{permit, `{"outcome": "ok"}`, "outcome must be success, failure"},
		{permit, `{"outcome": "failure", "class": "` + strings.Repeat("x", 65) + `"}`, "class may be 64 bytes"},
		{permit, `{"outcome": "throttled", "retryAfterSeconds": -1}`, "retryAfterSeconds must be from"},
		{permit, `{"outcome": "failure", "retryAfterSeconds": 1}`, "only with the outcome throttled"},
	} {
		a := s.api(http.MethodPost, c.path, c.body)
		wantError(t, a, http.StatusBadRequest, "BadRequest")
		wantIn(t, a.body, c.why)
	}
	s.report(permit, failed) // a refused report has not used it up
}

func TestOversizedAndSlowRequestsAreRefusedWhileOthersAreServed(t *testing.T) {
	t.Parallel()
	s := start(t, never, "--route", "pay="+serve(t, echoTarget).URL)
	const post = "POST /_signalbox/v1/permits HTTP/1.1\r\nHost: x\r\n"
	var slowBodies, slowHeaders []*wire
	for range 50 {
		slowBodies = append(slowBodies, dial(t, s.Addr, post+"Content-Length: 100\r\n\r\n{"))
		slowHeaders = append(slowHeaders, dial(t, s.Addr, post+"Content-Le"))
	}
	// Neither of these bodies ever ends.
	wantError(t, dial(t, s.Addr, post+"Content-Length: 1000000000\r\n\r\n").answer(), http.StatusRequestEntityTooLarge, "TooLarge")
	wantError(t, dial(t, s.Addr, post+"Transfer-Encoding: chunked\r\n\r\nffffff\r\n"+strings.Repeat(" ", 20_000)).answer(), http.StatusRequestEntityTooLarge, "TooLarge")
	want(t, "the status for large headers", dial(t, s.Addr, post+"Large: "+strings.Repeat("x", 80_000)+"\r\n\r\n").answer().status, http.StatusRequestHeaderFieldsTooLarge)
	s.report(s.permit(pay), failed)
	want(t, "a route's answer", s.get("/pay/x").body, "/x")

	for _, w := range slowBodies {
		wantError(t, w.answer(), http.StatusRequestTimeout, "TooSlow")
	}
	for _, w := range append(slowBodies, slowHeaders...) {
		want(t, "being served", strings.Contains(w.rest(), "HTTP/1.1 2"), false)
	}
	want(t, "the health", s.api(http.MethodGet, "/healthz", "").status, http.StatusOK)
}
