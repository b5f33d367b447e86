package bench

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakersql"
)

// A body, a stream or a result comes in pieces. A small one has one, and a large
// one has those of a megabyte that is copied as io.Copy does.
const (
	smallPieces = 1
	largePieces = 32
)

// pieces stands for any of those. It moves no bytes, which would drown what is measured.
type pieces struct{ left int }

func (p *pieces) next() error {
	if p.left == 0 {
		return io.EOF
	}
	p.left--
	return nil
}

func (p *pieces) Read(buffer []byte) (int, error) {
	if err := p.next(); err != nil {
		return 0, err
	}
	if p.left == 0 { // as net/http's bodies do
		return len(buffer), io.EOF
	}
	return len(buffer), nil
}

func (p *pieces) Close() error              { return nil }
func (p *pieces) Columns() []string         { return nil }
func (p *pieces) Next([]driver.Value) error { return p.next() }

var copyBuffer = make([]byte, 32<<10)

func drain(body io.Reader) {
	for {
		if _, err := body.Read(copyBuffer); err != nil {
			return
		}
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Each of these returns one call to something that does nothing: through an
// adapter, or with no breaker, straight.

func download(ctx context.Context, b *breaker.Breaker, n int) func() {
	request, body := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), new(pieces)
	response := &http.Response{StatusCode: http.StatusOK, ContentLength: -1}
	var transport http.RoundTripper = roundTripFunc(func(*http.Request) (*http.Response, error) {
		body.left, response.Body = n, body
		return response, nil
	})
	if b != nil {
		transport = breakerhttp.NewTransport(transport, breakerhttp.Fixed(b))
	}
	return func() {
		response, _ := transport.RoundTrip(request)
		drain(response.Body)
		_ = response.Body.Close()
	}
}

func upload(_ context.Context, b *breaker.Breaker, n int) func() {
	return uploadThrough(func(next http.RoundTripper) http.RoundTripper {
		if b == nil {
			return next
		}
		return breakerhttp.NewTransport(next, breakerhttp.Fixed(b))
	}, n)
}

// wrappedRequest is the least that can watch a body: a request must be copied to be
// given another, and this one only passes each Read on.
type wrappedRequest struct {
	request http.Request
	io.ReadCloser
}

func wrapBody(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		wrapped := &wrappedRequest{*r, r.Body}
		wrapped.request.Body = wrapped
		return next.RoundTrip(&wrapped.request)
	})
}

func uploadThrough(wrap func(http.RoundTripper) http.RoundTripper, n int) func() {
	body, response := new(pieces), &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}
	request := httptest.NewRequest(http.MethodPost, "/", body)
	request.ContentLength = int64(n * len(copyBuffer))
	transport := wrap(roundTripFunc(func(r *http.Request) (*http.Response, error) {
		drain(r.Body)
		return response, nil
	}))
	return func() {
		body.left = n
		_, _ = transport.RoundTrip(request) //nolint:bodyclose // it has none
	}
}

type nullWriter struct{ http.ResponseWriter }

func (nullWriter) Write(p []byte) (int, error) { return len(p), nil }

func serving(b *breaker.Breaker, request *http.Request, handler http.Handler) func() {
	if b != nil {
		handler = breakerhttp.Middleware(breakerhttp.Fixed(b))(handler)
	}
	var w http.ResponseWriter = nullWriter{}
	return func() { handler.ServeHTTP(w, request) }
}

func serveDownload(ctx context.Context, b *breaker.Breaker, n int) func() {
	return serving(b, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for range n {
			_, _ = w.Write(copyBuffer)
		}
	}))
}

func serveUpload(_ context.Context, b *breaker.Breaker, n int) func() {
	body := new(pieces)
	request := httptest.NewRequest(http.MethodPost, "/", body)
	request.ContentLength = int64(n * len(copyBuffer))
	return serving(b, request, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body.left = n
		drain(r.Body)
	}))
}

func unary(ctx context.Context, b *breaker.Breaker, _ int) func() {
	intercept := breakergrpc.UnaryClientInterceptor(breakergrpc.Fixed(b))
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	if b == nil {
		return func() { _ = invoke(ctx, "/shop.Payments/Charge", nil, nil, nil) }
	}
	return func() { _ = intercept(ctx, "/shop.Payments/Charge", nil, nil, nil, invoke) }
}

type nullStream struct {
	grpc.ClientStream
	pieces
}

func (s *nullStream) RecvMsg(any) error { return s.next() }

func stream(ctx context.Context, b *breaker.Breaker, n int) func() {
	inner, desc := new(nullStream), &grpc.StreamDesc{ServerStreams: true}
	var open grpc.Streamer = func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
		inner.left = n
		return inner, nil
	}
	intercept := breakergrpc.StreamClientInterceptor(breakergrpc.Fixed(b))
	return func() {
		var s grpc.ClientStream
		if b == nil {
			s, _ = open(ctx, desc, nil, "/shop.Payments/List")
		} else {
			s, _ = intercept(ctx, desc, nil, "/shop.Payments/List", open)
		}
		for s.RecvMsg(nil) == nil {
			continue
		}
	}
}

type nullConnector struct {
	driver.Connector
	conn *nullConn
}

func (c nullConnector) Connect(context.Context) (driver.Conn, error) { return c.conn, nil }

type nullConn struct {
	driver.Conn
	rows int
	open pieces
}

func (c *nullConn) ResetSession(context.Context) error { return nil }

func (c *nullConn) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	c.open.left = c.rows
	return &c.open, nil
}

// query does what database/sql does with a pooled connection.
func query(ctx context.Context, b *breaker.Breaker, n int) func() {
	var connector driver.Connector = nullConnector{conn: &nullConn{rows: n}}
	if b != nil {
		connector = breakersql.NewConnector(connector, b)
	}
	conn, _ := connector.Connect(ctx)
	resetter, queryer := conn.(driver.SessionResetter), conn.(driver.QueryerContext)
	return func() {
		_ = resetter.ResetSession(ctx)
		rows, _ := queryer.QueryContext(ctx, "SELECT", nil)
		for rows.Next(nil) == nil {
			continue
		}
		_ = rows.Close()
	}
}

// roundCalls is enough for a round to pay for the garbage that it makes.
const roundCalls = 50_000

func timeRound(call func()) time.Duration {
	began := time.Now()
	for range roundCalls {
		call()
	}
	return time.Since(began)
}

// compareRounds has rounds of two calls take turns, so that both meet the same noise.
// It returns the median of the nanoseconds that the first takes more.
func compareRounds(b *testing.B, call, baseline func()) float64 {
	var whole, added []time.Duration
	for b.Loop() {
		with, without := timeRound(call), timeRound(baseline)
		whole, added = append(whole, with), append(added, with-without)
	}
	b.ReportMetric(float64(quantile(whole, 0.5))/roundCalls, "ns/op")
	return float64(quantile(added, 0.5)) / roundCalls
}

// BenchmarkAdapter measures what each adapter adds to a call.
func BenchmarkAdapter(b *testing.B) {
	for _, w := range []workload{{config: rateOnly}, {}} {
		b.Run("rules="+w.rules(), func(b *testing.B) { measureAdapters(b, attached(b, w.config)) })
	}
	for _, n := range []int{smallPieces, largePieces} {
		b.Run(fmt.Sprint("kind=BareWrapper/pieces=", n), func(b *testing.B) {
			b.ReportMetric(compareRounds(b, uploadThrough(wrapBody, n), upload(b.Context(), nil, n)), "added-ns")
		})
	}
}

func measureAdapters(b *testing.B, payments *breaker.Breaker) {
	timed, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	plain := context.Background()
	for _, adapter := range []struct {
		name   string
		ctx    context.Context
		pieces int
		call   func(context.Context, *breaker.Breaker, int) func()
	}{
		{"Transport/body=small", plain, smallPieces, download},
		{"Transport/body=large", plain, largePieces, download},
		{"Transport/deadline=small", timed, smallPieces, download},
		{"Transport/deadline=large", timed, largePieces, download},
		{"Transport/upload=small", plain, smallPieces, upload},
		{"Transport/upload=large", plain, largePieces, upload},
		{"Middleware/body=small", plain, smallPieces, serveDownload},
		{"Middleware/body=large", plain, largePieces, serveDownload},
		{"Middleware/deadline=small", timed, smallPieces, serveDownload},
		{"Middleware/deadline=large", timed, largePieces, serveDownload},
		{"Middleware/upload=small", plain, smallPieces, serveUpload},
		{"Middleware/upload=large", plain, largePieces, serveUpload},
		{"Unary", plain, 0, unary},
		{"Stream/messages=small", plain, smallPieces, stream},
		{"Stream/messages=large", plain, largePieces, stream},
		{"Stream/cancellable=small", b.Context(), smallPieces, stream},
		{"Stream/cancellable=large", b.Context(), largePieces, stream},
		{"Stream/deadline=small", timed, smallPieces, stream},
		{"Stream/deadline=large", timed, largePieces, stream},
		{"SQL/rows=small", plain, smallPieces, query},
		{"SQL/rows=large", plain, largePieces, query},
		{"SQL/deadline=small", timed, smallPieces, query},
		{"SQL/deadline=large", timed, largePieces, query},
	} {
		b.Run("kind="+adapter.name, func(b *testing.B) {
			guarded, straight := adapter.call(adapter.ctx, payments, adapter.pieces), adapter.call(adapter.ctx, nil, adapter.pieces)
			guarded()
			before := payments.Stats().Successes
			atMost(b, "added-ns", compareRounds(b, guarded, straight), 150)
			lab.Must(b, lab.Equal("successes", payments.Stats().Successes-before, uint64(b.N*roundCalls)))
			atMost(b, "added-allocations", testing.AllocsPerRun(1000, guarded)-testing.AllocsPerRun(1000, straight), 1)
		})
	}
}
