package breakerhttp

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/answer"
)

// StatusError is how a response with a status of 300 or more appears to a
// breaker's classifier. It is never returned to the caller, who gets the response.
type StatusError int

func (e StatusError) Error() string {
	if e >= 300 && e < 600 {
		return statuses[e-300].name
	}
	return "HTTP " + strconv.Itoa(int(e))
}

// FailureClass implements breaker.Classed.
func (e StatusError) FailureClass() string { return e.Error() }

// statuses holds each status's error and name, so that no call allocates them.
var statuses [300]struct {
	err  error
	name string
}

func init() {
	for i := range statuses {
		statuses[i].err, statuses[i].name = StatusError(300+i), "HTTP "+strconv.Itoa(300+i)
	}
}

// judgeStatus fills in what the breaker is told of a status of 300 or more.
func judgeStatus(a *answer.Answer, b *breaker.Breaker, status int, header http.Header) *answer.Answer {
	if status < 600 {
		a.Err = statuses[status-300].err
	} else {
		a.Err = StatusError(status)
	}
	if b.FailsOnHTTP(status) {
		a.Outcome = breaker.Failure
	}
	a.Throttled, a.Timeout = status == http.StatusTooManyRequests, status == http.StatusGatewayTimeout
	if status >= http.StatusBadRequest {
		a.RetryAfter = retryAfter(header)
	}
	return a
}

// retryAfter reads the header of that name. A date is measured against the
// response's own, since this node's clock may be wrong.
func retryAfter(header http.Header) time.Duration {
	values := header["Retry-After"]
	if len(values) == 0 {
		return 0
	}
	if seconds, err := strconv.ParseUint(values[0], 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxUint32)) * time.Second
	}
	until, err := http.ParseTime(values[0])
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return 0
	}
	return max(0, until.Sub(now))
}
