package breakergrpc_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
)

var outcomes = map[byte]breaker.Stats{'S': {Successes: 1}, 'F': {Failures: 1}, 'I': {Ignored: 1}}

// garbage is a codec whose messages no server can decode.
type garbage struct{}

func (garbage) Marshal(any) ([]byte, error) { return []byte{0xff, 0xff}, nil }
func (garbage) Unmarshal([]byte, any) error { return nil }
func (garbage) Name() string                { return "proto" }

func TestCallThatCannotBeMadeAsItIsIsIgnored(t *testing.T) {
	for name, c := range map[string]struct {
		metadata []string
		option   grpc.CallOption
	}{
		"a newline in metadata":       {metadata: []string{"name", "a\nb"}},
		"a space in a key":            {metadata: []string{"a b", "c"}},
		"an empty key":                {metadata: []string{"", "c"}},
		"metadata over the limit":     {metadata: []string{"cookie", strings.Repeat("a", 9<<10)}},
		"an unknown compressor":       {option: grpc.UseCompressor("none")},
		"an unknown codec":            {option: grpc.CallContentSubtype("none")},
		"a request that is not proto": {option: grpc.ForceCodec(garbage{})},
		"a reply over its own limit":  {option: grpc.MaxCallRecvMsgSize(-1)},
	} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, call caller) {
				b := newBench(t)
				if c.option == nil {
					c.option = grpc.EmptyCallOption{}
				}
				err := call(b, metadata.AppendToOutgoingContext(t.Context(), c.metadata...), codes.OK, c.option)
				lab.Must(t, lab.Equal(fmt.Sprint("Stats after ", err), b.Stats(), outcomes['I']))
			})
		})
	}
}

func TestMessageThatCannotBeMarshalledOrIsTooLargeIsIgnored(t *testing.T) {
	says := func(message string) *pb.SimpleRequest {
		return &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(codes.ResourceExhausted), Message: message}}
	}
	for _, request := range []any{
		"not a message",
		says("not UTF-8: \xff"),
		&pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, 3<<20)}},
		says("gRPC message exceeds maximum size 4194304: 5000000"),
		says("Received message larger than max (5000000 vs. 4194304)"),
		says("Received message exceeds the maximum configured message size."),
		says("received metadata size exceeds hard limit"),
	} {
		b := newBench(t)
		err := b.conn.Invoke(t.Context(), pb.TestService_UnaryCall_FullMethodName, request, new(pb.SimpleResponse))
		lab.Must(t, lab.Equal(fmt.Sprint("Stats after ", err), b.Stats(), outcomes['I']))
	}
}

func TestProxysPlainHTTPAnswerIsJudgedByItsStatus(t *testing.T) {
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/status/"))
		w.WriteHeader(status)
	}))
	proxy.Config.Protocols = new(http.Protocols)
	proxy.Config.Protocols.SetUnencryptedHTTP2(true)
	proxy.Start()
	defer proxy.Close()
	for status, want := range map[int]byte{400: 'I', 413: 'I', 431: 'I', 403: 'S', 404: 'S', 429: 'F', 500: 'F', 503: 'F'} {
		b := newBench(t)
		conn, err := grpc.NewClient("passthrough:///"+proxy.Listener.Addr().String(), grpc.WithNoProxy(),
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(breakergrpc.UnaryClientInterceptor(b.pick)))
		lab.Must(t, err)
		err = conn.Invoke(t.Context(), fmt.Sprint("/status/", status), new(pb.Empty), new(pb.Empty))
		_ = conn.Close()
		lab.Must(t, lab.Equal(fmt.Sprint("Stats after ", err), b.Stats(), outcomes[want]))
	}
}

func failOn(list string) breaker.Option {
	return breaker.WithConfig(breaker.Config{Trip: breaker.Trip{Failures: 100}, FailOn: breaker.FailOn{GRPCCodes: list}})
}

func TestFailOnAndClassifiersDecideAboutAnyCode(t *testing.T) {
	always := func(outcome breaker.Outcome) breaker.Option {
		return breaker.WithClassifier(func(error) breaker.Outcome { return outcome })
	}
	asked := []codes.Code{codes.OK, codes.Canceled, codes.NotFound, codes.Internal, codes.Unavailable}
	for name, c := range map[string]struct {
		option breaker.Option
		want   string
	}{
		"failOn":            {failOn("NotFound, Internal"), "SIFFS"},
		"CountOnly":         {breaker.CountOnly(breakergrpc.CodeError(codes.NotFound)), "SIFII"},
		"IgnoreErrors":      {breaker.IgnoreErrors(breakergrpc.CodeError(codes.Internal)), "SISIF"},
		"always a failure":  {always(breaker.Failure), "SFFFF"},
		"always a success":  {always(breaker.Success), "SSSSS"},
		"never any opinion": {always(breaker.Default), "SISFF"},
	} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, call caller) {
				for i, code := range asked {
					b := newBench(t, c.option)
					_ = call(b, t.Context(), code)
					lab.Must(t, lab.Equal(fmt.Sprint("Stats after ", code), b.Stats(), outcomes[c.want[i]]))
				}
			})
		})
	}
}

func TestNoAnswerIsAFailureWhateverFailOnLists(t *testing.T) {
	t.Parallel()
	bothKinds(t, func(t *testing.T, call caller) {
		b := newBench(t, failOn("DataLoss"))
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		_ = call(b, ctx, hang)
		lab.Eventually(t, b.counted(breaker.Stats{Failures: 1}))
		b.server.Stop()
		lab.Eventually(t, func() error {
			_ = call(b, t.Context(), codes.OK)
			return lab.Equal("the last failure", b.Metadata().LastFailure, "gRPC Unavailable")
		})
	})
}
