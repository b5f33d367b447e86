package sidecar

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

const (
	// connectTimeout limits connecting, and then the TLS handshake, on a route with no timeout.
	connectTimeout = 10 * time.Second
	maxIdleConns   = 256
	// streamWindow is the most that an HTTP/2 upstream may send ahead of a slow caller. It is also
	// the most that a response moves in a round trip.
	streamWindow = 1 << 20
)

// route forwards requests to one upstream. Only Upstream says where a connection
// goes: nothing in a request does, and no HTTP_PROXY.
type route struct {
	Route
	// base is the upstream's path as it is sent, with no '/' at its end.
	base    string
	breaker *breaker.Breaker
	metrics *metrics
	// The transports, which all go through the breaker. An upgrade needs HTTP/1.1, and gRPC HTTP/2.
	plain, upgrade, grpc http.RoundTripper
}

func newRoute(config Route, b *breaker.Breaker, m *metrics) *route {
	r := &route{Route: config, base: strings.TrimSuffix(config.Upstream.EscapedPath(), "/"), breaker: b, metrics: m}
	var either, one, two http.Protocols
	either.SetHTTP1(true)
	either.SetHTTP2(true)
	one.SetHTTP1(true)
	two.SetHTTP2(true)
	two.SetUnencryptedHTTP2(true)

	plain := r.newTransport(either)
	// All calls share an HTTP/2 connection, so a dead one must be found. gRPC's servers
	// hang up on such pings, and theirs is left to TCP's keep-alive.
	plain.HTTP2.SendPingTimeout = 30 * time.Second
	r.plain, r.upgrade = r.guard(plain), r.guard(r.newTransport(one))
	var streams http.RoundTripper = r.newTransport(two)
	if r.Timeout > 0 { // otherwise a gRPC server may pause a stream for as long as its caller waits
		streams = r.limitStalls(streams)
	}
	r.grpc = &grpcTransport{next: streams, pick: r.breakerOf}
	return r
}

func (r *route) newTransport(protocols http.Protocols) *http.Transport {
	connect := min(cmp.Or(r.Timeout, connectTimeout), connectTimeout)
	return &http.Transport{
		Protocols:             &protocols,
		HTTP2:                 &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow},
		DialContext:           (&net.Dialer{Timeout: connect}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: r.CAs, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:   connect,
		ResponseHeaderTimeout: r.Timeout,
		ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost:   maxIdleConns,
		IdleConnTimeout:       90 * time.Second,
		DisableCompression:    true, // or it would ask for gzip, and unpack it
	}
}

// guard puts the breaker around a transport.
func (r *route) guard(next http.RoundTripper) http.RoundTripper {
	next = r.limitStalls(next)
	pick := breakerhttp.Picker(func(request *http.Request) (*breaker.Breaker, error) { return r.breakerOf(request), nil })
	if r.Timeout == 0 {
		return breakerhttp.NewTransport(next, pick)
	}
	// An automatic breaker judges latency by the time that calls are allowed, so it is
	// shown the timeout as a deadline, which ends when the response begins.
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		ctx := &untilAnswered{Context: request.Context(), deadline: time.Now().Add(r.Timeout)}
		return breakerhttp.NewTransport(roundTripFunc(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			ctx.answered.Store(err == nil)
			return response, err
		}), pick).RoundTrip(request.WithContext(ctx))
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// untilAnswered has a deadline that it does not enforce. The transport does, and
// unlike a context leaves out the time of an upload and of a response's body.
type untilAnswered struct {
	context.Context
	deadline time.Time
	answered atomic.Bool
}

func (u *untilAnswered) Deadline() (time.Time, bool) { return u.deadline, !u.answered.Load() }

func (r *route) breakerOf(request *http.Request) *breaker.Breaker {
	return forKey(r.breaker, request.Header.Get(r.KeyHeader))
}

// forKey returns the breaker itself for a call with no key.
func forKey(b *breaker.Breaker, key string) *breaker.Breaker {
	if key == "" {
		return b
	}
	return b.For(key)
}

// forward sends a request on, less the prefix of its path that chose the route.
func (r *route) forward(w http.ResponseWriter, request *http.Request, prefix string) {
	if r.base != "" && climbs(request.URL.Path) {
		r.metrics.refuse(w, request, badRequest.because(`this route's URL has a path, so a request's may have no ".." in it`))
		return
	}
	transport := r.plain
	switch upgrade := request.Header["Upgrade"]; {
	case isGRPC(request):
		transport = r.grpc
	case len(upgrade) > 0 && upgrade[0] == "h2c": // an offer to this hop, which Java's client always makes
		delete(request.Header, "Upgrade")
	case len(upgrade) > 0 && strings.ContainsFunc(upgrade[0], func(c rune) bool { return c < ' ' || c > '~' }):
		r.metrics.refuse(w, request, badRequest.because("the header Upgrade must be printable ASCII"))
		return
	case len(upgrade) > 0:
		transport = r.upgrade
	}
	(&call{ResponseWriter: w, route: r, request: request, prefix: prefix}).run(transport)
}

// climbs reports whether some server would read a decoded path as having a ".." segment.
func climbs(path string) bool {
	return strings.Contains(path, "..") &&
		slices.Contains(strings.FieldsFunc(path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' }), "..")
}
