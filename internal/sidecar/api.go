package sidecar

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

const (
	maxBody     = 8 << 10
	bodyTimeout = 2 * time.Second
	maxClass    = 64
	// A timeout shorter than minTimeout could pass before its permit was granted.
	minTimeout, maxTimeout = time.Millisecond, time.Hour
	maxRetryAfter          = 24 * time.Hour
)

//go:embed openapi.yaml
var openAPI []byte

// The bodies of the API. openapi.yaml describes them.
type (
	asked struct {
		Breaker        string   `json:"breaker"`
		Key            string   `json:"key"`
		TimeoutSeconds *float64 `json:"timeoutSeconds"`
	}
	granted struct {
		ID               string  `json:"id"`
		ExpiresInSeconds float64 `json:"expiresInSeconds"`
	}
	report struct {
		Outcome           string  `json:"outcome"`
		Class             string  `json:"class"`
		RetryAfterSeconds float64 `json:"retryAfterSeconds"`
	}
	state struct {
		Breaker         string `json:"breaker"`
		Color           string `json:"color"`
		AdmittedPercent int    `json:"admittedPercent"`
		Shared          bool   `json:"shared"`
	}
)

// api serves the calls that are not HTTP. All its input is untrusted.
type api struct {
	*sidecar
	maxBreakers int

	mu sync.Mutex
	// names holds every name that may be opened with no more room: the routes', and
	// those asked for so far, of which there are opened. A client never closes a breaker.
	names  map[string]bool
	opened int
}

func newAPI(s *sidecar, config *Config) http.Handler {
	a := &api{sidecar: s, maxBreakers: config.MaxBreakers, names: make(map[string]bool)}
	for _, r := range s.routes {
		a.names[r.Breaker], a.names[r.breaker.Name()] = true, true
	}
	mux := s.monitoring(apiPrefix)
	mux.HandleFunc("GET "+apiPrefix+"/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI)
	})
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) *problem{
		"POST " + apiPrefix + "/v1/permits":           a.grant,
		"POST " + apiPrefix + "/v1/permits/{id}":      a.report,
		"GET " + apiPrefix + "/v1/breakers/{name...}": a.read,
		"/": noSuchOperation,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if p := handle(w, r); p != nil {
				a.metrics.refuse(w, r, *p)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		mux.ServeHTTP(w, r)
	})
}

func noSuchOperation(http.ResponseWriter, *http.Request) *problem {
	return new(noRoute.because("the API has no such method and path; see " + apiPrefix + "/openapi.yaml"))
}

func (a *api) grant(w http.ResponseWriter, r *http.Request) *problem {
	ask, p := decode[asked](r)
	if p != nil {
		return p
	}
	var timeout time.Duration
	if ask.TimeoutSeconds != nil {
		if timeout, p = duration("timeoutSeconds", *ask.TimeoutSeconds, minTimeout, maxTimeout); p != nil {
			return p
		}
	}
	if a.stopping.Load() {
		return new(stopping.because("the proxy is shutting down"))
	}
	b, p := a.open(r, ask.Breaker, ask.Key)
	if p != nil {
		return p
	}
	id, life, err := a.permits.grant(b, timeout)
	switch open, rejected := errors.AsType[*breaker.OpenError](err); {
	case rejected:
		return new(rejection(open))
	case errors.Is(err, errTooManyPermits):
		return new(tooManyPermits.because(fmt.Sprintf("%d permits are out, which is --max-permits", cap(a.permits.places))))
	case err != nil:
		return new(tooSlow.because("timeoutSeconds passed before a permit could be granted"))
	}
	if r.Context().Err() != nil { // a probe's slot must not wait for a caller that has gone
		a.permits.end(id, errNoEvidence)
	}
	writeJSON(w, http.StatusCreated, "application/json", granted{id, life.Seconds()})
	return nil
}

func (a *api) report(w http.ResponseWriter, r *http.Request) *problem {
	said, p := decode[report](r)
	if p != nil {
		return p
	}
	wait, p := duration("retryAfterSeconds", said.RetryAfterSeconds, 0, maxRetryAfter)
	switch {
	case p != nil:
		return p
	case len(said.Class) > maxClass:
		return new(badRequest.because(fmt.Sprintf("class may be %d bytes long", maxClass)))
	case wait > 0 && said.Outcome != "throttled":
		return new(badRequest.because("retryAfterSeconds goes only with the outcome throttled"))
	}
	var outcome error
	switch failed := (failure{cmp.Or(said.Class, said.Outcome), said.Outcome == "timeout"}); said.Outcome {
	case "success":
	case "failure", "timeout":
		outcome = failed
	case "throttled":
		outcome = throttled{failed, wait}
	case "ignored":
		outcome = errNoEvidence
	default:
		return new(badRequest.because("outcome must be success, failure, timeout, throttled or ignored"))
	}
	if !a.permits.end(r.PathValue("id"), outcome) {
		return new(noPermit.because("the permit has expired or been reported, or was never granted"))
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (a *api) read(w http.ResponseWriter, r *http.Request) *problem {
	b, p := a.open(r, r.PathValue("name"), r.URL.Query().Get("key"))
	if p == nil {
		stats := b.Stats()
		writeJSON(w, http.StatusOK, "application/json", state{b.Name(), stats.Color.String(), b.AdmittedPercent(), stats.Shared})
	}
	return p
}

func (a *api) open(r *http.Request, name, key string) (*breaker.Breaker, *problem) {
	if p := a.admitName(name); p != nil {
		return nil, p
	}
	b, err := a.client.Breaker(r.Context(), name)
	if err != nil { // the name is good, so the client is full
		return nil, new(tooManyBreakers.because(err.Error()))
	}
	return forKey(b, key), nil
}

func (a *api) admitName(name string) *problem {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.names[name] {
		return nil
	}
	if _, err := store.ParseName(name, "default"); err != nil {
		return new(badRequest.because(err.Error()))
	}
	if a.opened >= a.maxBreakers {
		return new(tooManyBreakers.because(fmt.Sprintf("the API has opened %d breakers, which is --max-breakers; for many of a kind, use keys", a.opened)))
	}
	a.names[strings.Clone(name)] = true
	a.opened++
	return nil
}

// decode refuses a field that it does not know, since a misspelt one would be a silent default.
func decode[T asked | report](r *http.Request) (body T, _ *problem) {
	large := new(tooLarge.because(fmt.Sprintf("the body may be %d bytes long", maxBody)))
	if r.ContentLength > maxBody {
		return body, large
	}
	content, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	switch {
	case isTimeout(err):
		return body, new(tooSlow.because(fmt.Sprintf("the body must arrive within %v", bodyTimeout)))
	case len(content) > maxBody:
		return body, large
	case err != nil:
		return body, new(badRequest.because("the body is malformed or incomplete"))
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return body, new(badRequest.because(cmp.Or(wrong.Field, "the body") + " cannot be a JSON " + wrong.Value))
	} else if err != nil {
		return body, new(badRequest.because("the body must be a JSON object of the API's fields: " + strings.TrimPrefix(err.Error(), "json: ")))
	}
	if len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0 {
		return body, new(badRequest.because("the body has more after its JSON object"))
	}
	return body, nil
}

func duration(field string, seconds float64, least, most time.Duration) (time.Duration, *problem) {
	if seconds < least.Seconds() || seconds > most.Seconds() {
		return 0, new(badRequest.because(fmt.Sprintf("%s must be from %g to %g", field, least.Seconds(), most.Seconds())))
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// failure is a reported one, as a breaker.Classed.
type failure struct {
	class   string
	timeout bool
}

func (f failure) Error() string        { return f.class }
func (f failure) FailureClass() string { return f.class }
func (f failure) Timeout() bool        { return f.timeout }

// throttled is a breaker.Throttled.
type throttled struct {
	failure
	wait time.Duration
}

func (t throttled) RetryAfter() time.Duration { return t.wait }
