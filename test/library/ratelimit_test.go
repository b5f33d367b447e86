package library_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

const askedWait = 40 * time.Second

// limited returns a call through b to a dependency that, if the call is over its
// quota, refuses it and asks for askedWait.
type limited func(t *testing.T, b *breaker.Breaker) func(overQuota bool) error

func limitedHTTP(header http.Header) limited {
	return func(t *testing.T, b *breaker.Breaker) func(bool) error {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/over" {
				for name, values := range header {
					w.Header()[name] = values
				}
				w.WriteHeader(http.StatusTooManyRequests)
			}
			_, _ = io.WriteString(w, "answer")
		}))
		t.Cleanup(server.Close)
		client := &http.Client{Transport: breakerhttp.NewTransport(server.Client().Transport, breakerhttp.Fixed(b))}
		return func(overQuota bool) error {
			response, err := client.Get(server.URL + map[bool]string{true: "/over"}[overQuota])
			if err != nil {
				return err
			}
			_, _ = io.Copy(io.Discard, response.Body)
			return response.Body.Close()
		}
	}
}

func limitedGRPC(streamed bool, refuse func(grpc.ServerStream) error) limited {
	return func(t *testing.T, b *breaker.Breaker) func(bool) error {
		server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			if method, _ := grpc.MethodFromServerStream(stream); method == "/quota/over" {
				return refuse(stream)
			}
			return stream.SendMsg(new(pb.Empty))
		}))
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		lab.Must(t, err)
		go func() { _ = server.Serve(listener) }()
		conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithUnaryInterceptor(breakergrpc.UnaryClientInterceptor(breakergrpc.Fixed(b))),
			grpc.WithStreamInterceptor(breakergrpc.StreamClientInterceptor(breakergrpc.Fixed(b))))
		lab.Must(t, err)
		t.Cleanup(func() {
			_ = conn.Close()
			server.Stop()
		})
		return func(overQuota bool) error {
			method := map[bool]string{true: "/quota/over", false: "/quota/within"}[overQuota]
			if !streamed {
				return conn.Invoke(t.Context(), method, new(pb.Empty), new(pb.Empty))
			}
			stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, method)
			for err == nil {
				err = stream.RecvMsg(new(pb.Empty))
			}
			return err
		}
	}
}

func refuseWithRetryInfo(grpc.ServerStream) error {
	refusal, err := status.New(codes.ResourceExhausted, "quota").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(askedWait)})
	if err != nil {
		return err
	}
	return refusal.Err()
}

func refuseWithPushback(stream grpc.ServerStream) error {
	stream.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", "40000"))
	return status.Error(codes.ResourceExhausted, "quota")
}

type quotaError struct{}

func (quotaError) Error() string             { return "over the quota" }
func (quotaError) RetryAfter() time.Duration { return askedWait }

var rateLimits = map[string]limited{
	"Retry-After in seconds": limitedHTTP(http.Header{"Retry-After": {"40"}}),
	"Retry-After as a date, by a clock far from ours": limitedHTTP(http.Header{
		"Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}, "Retry-After": {"Mon, 01 Jan 2001 00:00:40 GMT"},
	}),
	"RetryInfo":            limitedGRPC(false, refuseWithRetryInfo),
	"pushback":             limitedGRPC(false, refuseWithPushback),
	"pushback on a stream": limitedGRPC(true, refuseWithPushback),
	"an error of the user's": func(t *testing.T, b *breaker.Breaker) func(bool) error {
		return func(overQuota bool) error {
			return b.Do(t.Context(), func(context.Context) error { return map[bool]error{true: quotaError{}}[overQuota] })
		}
	},
}

// firstCoolOff makes calls over the quota until one is rejected.
func firstCoolOff(t *testing.T, dependency limited) time.Duration {
	client := breakertest.NewClient()
	call := dependency(t, client.Open("search"))
	for range 100 {
		for range 5 {
			if open, ok := errors.AsType[*breaker.OpenError](call(true)); ok && open.Cause == breaker.CauseTripped {
				return open.RetryAfter()
			}
		}
		client.Advance(50 * time.Millisecond)
	}
	t.Fatal("it never tripped")
	return 0
}

func TestTheWaitThatADependencyAsksForIsTheCoolOff(t *testing.T) {
	for name, dependency := range rateLimits {
		t.Run(name, func(t *testing.T) {
			if got := firstCoolOff(t, dependency); got < askedWait-time.Second || got > askedWait+time.Second {
				t.Errorf("the cool-off is %v", got)
			}
		})
	}
}

func TestAnUnusableRetryAfterIsLeftOutAndAHugeOneIsCapped(t *testing.T) {
	for value, most := range map[string]time.Duration{
		"soon": time.Second, "-5": time.Second, "Mon, 01 Jan 2001 00:00:40 GMT": time.Second, "99999999999999999999999": 5 * time.Minute,
	} {
		if got := firstCoolOff(t, limitedHTTP(http.Header{"Retry-After": {value}})); got > most+time.Second || got < most-time.Second {
			t.Errorf("after %q the cool-off is %v", value, got)
		}
	}
}

func TestOneTenantsRefusalsDoNotTripAnAutomaticBreaker(t *testing.T) {
	for name, dependency := range rateLimits {
		t.Run(name, func(t *testing.T) {
			client := breakertest.NewClient()
			b := client.Open("search")
			call := dependency(t, b)
			for range 100 {
				for i := range 10 {
					_ = call(i%5 == 0)
				}
				client.Advance(100 * time.Millisecond)
			}
			// It does shed a few calls, to see whether that helps.
			if stats := b.Stats(); b.Metadata().Trips > 0 || stats.Failures < 100 || stats.Rejected > 250 {
				t.Errorf("%d trips, with %+v", b.Metadata().Trips, stats)
			}
		})
	}
}

func TestOpenStreamsDoNotLookHungAndUnansweredCallsDo(t *testing.T) {
	for answered, color := range map[bool]breaker.Color{true: breaker.Green, false: breaker.Red} {
		client := breakertest.NewClient()
		b := client.Open("events")
		for range 100 {
			_ = b.Do(t.Context(), func(context.Context) error {
				client.Advance(20 * time.Millisecond)
				return nil
			})
		}
		permits := make([]breaker.Permit, 500)
		for i := 0; i < len(permits) && b.Color() == breaker.Green; i++ {
			if permits[i], _ = b.Allow(t.Context()); answered {
				permits[i].Answered()
			}
			client.Advance(20 * time.Millisecond)
		}
		want(t, "the color", b.Color(), color)
		for i := range permits {
			permits[i].Done(nil)
		}
		client.Advance(100 * time.Millisecond)
		want(t, "having tripped", b.Metadata().Trips > 0, !answered)
	}
}
