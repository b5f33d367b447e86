package sidecar

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

const (
	// rejectedHeader marks a breaker's rejection, and holds its cause.
	rejectedHeader = "Signalbox-Rejected"
	// errorHeader marks every other error that is the proxy's own, and holds its code.
	errorHeader = "Signalbox-Error"
)

// problem is an answer of the proxy's own, as in RFC 9457.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Code   string `json:"code"`

	// Only a rejection has these.
	Breaker           string        `json:"breaker,omitempty"`
	Cause             breaker.Cause `json:"cause,omitempty"`
	RetryAfterSeconds int64         `json:"retryAfterSeconds,omitempty"`
}

var (
	badRequest      = problem{Status: http.StatusBadRequest, Code: "BadRequest"}
	noRoute         = problem{Status: http.StatusNotFound, Code: "NoRoute"}
	noPermit        = problem{Status: http.StatusNotFound, Code: "NoPermit"}
	tooSlow         = problem{Status: http.StatusRequestTimeout, Code: "TooSlow"}
	tooLarge        = problem{Status: http.StatusRequestEntityTooLarge, Code: "TooLarge"}
	tooManyPermits  = problem{Status: http.StatusTooManyRequests, Code: "TooManyPermits"}
	tooManyBreakers = problem{Status: http.StatusTooManyRequests, Code: "TooManyBreakers"}
	upstreamFailed  = problem{Status: http.StatusBadGateway, Code: "UpstreamFailed"}
	stopping        = problem{Status: http.StatusServiceUnavailable, Code: "Stopping"}
	upstreamTimeout = problem{Status: http.StatusGatewayTimeout, Code: "UpstreamTimeout"}
)

func (p problem) because(detail string) problem {
	p.Detail = detail
	return p
}

// rejection leaves out a lock's reason, since applications pass such bodies on to their users.
func rejection(open *breaker.OpenError) problem {
	return problem{
		Status: http.StatusServiceUnavailable, Code: "Rejected", Detail: "circuit breaker " + open.Name + " is open",
		Breaker: open.Name, Cause: open.Cause, RetryAfterSeconds: int64(max(1, (open.RetryAfter()+time.Second-1)/time.Second)),
	}
}

// refuse answers a request with a problem, in gRPC's form if it is a gRPC call.
func (m *metrics) refuse(w http.ResponseWriter, r *http.Request, p problem) {
	header := w.Header()
	if p.Cause != "" {
		header.Set(rejectedHeader, string(p.Cause))
		header.Set("Retry-After", strconv.FormatInt(p.RetryAfterSeconds, 10))
	} else {
		header.Set(errorHeader, p.Code)
		m.errors.WithLabelValues(p.Code).Inc()
	}
	if isGRPC(r) {
		header.Set("Content-Type", "application/grpc")
		setStatus(header, codeOfProblem(p), p.Detail)
		return
	}
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		controller := http.NewResponseController(w)
		_ = controller.EnableFullDuplex() // or the answer would wait for the body
		defer linger(controller, r.Body)
	}
	p.Title = http.StatusText(p.Status)
	writeJSON(w, p.Status, "application/problem+json", p)
}

func writeJSON[T problem | granted | state](w http.ResponseWriter, status int, contentType string, value T) {
	body, _ := json.Marshal(value) // these types cannot fail
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
}
