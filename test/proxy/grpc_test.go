package proxy_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// service ends each call with the status that it asks for, in the manner that the status's message names.
type service struct {
	pb.UnimplementedTestServiceServer
}

func end(ctx context.Context, asked *pb.EchoStatus) error {
	st := status.New(codes.Code(asked.GetCode()), asked.GetMessage())
	switch asked.GetMessage() {
	case "after headers":
		_ = grpc.SendHeader(ctx, metadata.Pairs("early", "yes"))
	case "hang after headers":
		_ = grpc.SendHeader(ctx, nil)
		fallthrough
	case "hang":
		<-ctx.Done()
		return status.FromContextError(ctx.Err()).Err()
	case "pushback":
		_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "599500"))
	case "retry info":
		st, _ = st.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(599500 * time.Millisecond)})
	}
	return st.Err()
}

func (service) UnaryCall(ctx context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	if token := metadata.ValueFromIncomingContext(ctx, "token-bin"); token != nil {
		_ = errors.Join(grpc.SetHeader(ctx, metadata.Pairs("first-bin", token[0])), grpc.SetTrailer(ctx, metadata.Pairs("last-bin", token[0])))
	}
	return &pb.SimpleResponse{Payload: request.GetPayload()}, end(ctx, request.GetResponseStatus())
}

func (service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if err := end(stream.Context(), request.GetResponseStatus()); err != nil {
			return err
		}
		_ = stream.Send(&pb.StreamingOutputCallResponse{Payload: request.GetPayload()})
	}
}

// StreamingInputCall takes messages steadily, but more slowly than they can be sent.
func (service) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	for ; ; time.Sleep(5 * time.Millisecond) {
		if _, err := stream.Recv(); err != nil {
			return err
		}
	}
}

func newGRPCServer(t *testing.T) *grpc.Server {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(2<<20), grpc.StaticStreamWindowSize(64<<10))
	pb.RegisterTestServiceServer(server, service{})
	t.Cleanup(server.Stop)
	return server
}

func serveGRPC(t *testing.T) (*grpc.Server, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	server := newGRPCServer(t)
	go func() { _ = server.Serve(listener) }()
	return server, listener.Addr().String()
}

func connect(t *testing.T, addr string, options ...grpc.DialOption) pb.TestServiceClient {
	conn, err := grpc.NewClient("passthrough:///"+addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	lab.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewTestServiceClient(conn)
}

func startGRPC(t *testing.T, spec circuit.Spec, upstream string) (*site, pb.TestServiceClient) {
	addr := lab.FreeAddr(t)
	return start(t, spec, "--route", "pay="+upstream+",listen="+addr), connect(t, addr)
}

func unary(ctx context.Context, client pb.TestServiceClient, code codes.Code, manner string, options ...grpc.CallOption) error {
	_, err := client.UnaryCall(ctx, &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(code), Message: manner}}, options...)
	return err
}

func TestGRPCPassesUnchanged(t *testing.T) {
	t.Parallel()
	_, plain := serveGRPC(t)
	secure, ca := serveTLS(t, newGRPCServer(t))
	for _, upstream := range []string{"http://" + plain, secure.URL + ",ca=" + ca} {
		s, client := startGRPC(t, never, upstream)
		var header, trailer metadata.MD
		token, large := "\x00"+secret, strings.Repeat("x", 1<<20)
		reply, err := client.UnaryCall(metadata.AppendToOutgoingContext(t.Context(), "token-bin", token), &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte(large)}},
			grpc.Header(&header), grpc.Trailer(&trailer), grpc.UseCompressor(gzip.Name))
		lab.Must(t, err)
		want(t, "the reply being whole", string(reply.GetPayload().GetBody()) == large, true)
		want(t, "the metadata", strings.Join(append(header["first-bin"], trailer["last-bin"]...), ""), token+token)
		want(t, "a status's message", status.Convert(unary(t.Context(), client, codes.NotFound, "50% é")).Message(), "50% é")
		want(t, "its details", len(status.Convert(unary(t.Context(), client, codes.NotFound, "retry info")).Details()), 1)

		stream, err := client.FullDuplexCall(t.Context())
		lab.Must(t, err)
		for _, word := range []string{"one", "two"} {
			lab.Must(t, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte(word)}}))
			echo, err := stream.Recv()
			lab.Must(t, err)
			want(t, "the echo", string(echo.GetPayload().GetBody()), word)
		}
		lab.Must(t, stream.CloseSend())
		_, err = stream.Recv()
		want(t, "the stream's end", err, io.EOF)

		err = unary(t.Context(), connect(t, s.Addr), codes.OK, "")
		want(t, "the code on the shared listener", status.Code(err), codes.Unimplemented)
		wantIn(t, err.Error(), "add listen=HOST:PORT")
	}
}

// Each call is made twice: through breakergrpc, and through the proxy.
func TestGRPCCountsAsItDoesInGo(t *testing.T) {
	t.Parallel()
	type call func(context.Context, pb.TestServiceClient) error
	within := func(limit time.Duration, c call) call {
		return func(ctx context.Context, client pb.TestServiceClient) error {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			return c(ctx, client)
		}
	}
	cancelled := func(c call) call {
		return func(ctx context.Context, client pb.TestServiceClient) error {
			ctx, cancel := context.WithCancel(ctx)
			defer time.AfterFunc(time.Second/2, cancel).Stop()
			return c(ctx, client)
		}
	}
	ending := func(code codes.Code, manner string) call {
		return func(ctx context.Context, client pb.TestServiceClient) error { return unary(ctx, client, code, manner) }
	}
	afterAMessage := func(code codes.Code, manner string) call {
		return func(ctx context.Context, client pb.TestServiceClient) error {
			stream, err := client.FullDuplexCall(ctx)
			lab.Must(t, err)
			lab.Must(t, stream.Send(&pb.StreamingOutputCallRequest{}))
			_, err = stream.Recv()
			lab.Must(t, err)
			lab.Must(t, stream.Send(&pb.StreamingOutputCallRequest{ResponseStatus: &pb.EchoStatus{Code: int32(code), Message: manner}}))
			_, err = stream.Recv()
			return err
		}
	}
	calls := map[string]call{
		"a deadline": within(time.Second, ending(codes.OK, "hang")), "a deadline after headers": within(time.Second, ending(codes.OK, "hang after headers")),
		"a cancellation": cancelled(ending(codes.OK, "hang")), "a cancellation long before the deadline": within(time.Hour, cancelled(ending(codes.OK, "hang"))),
		"a stream that fails": afterAMessage(codes.Unavailable, ""), "a stream that is cancelled": cancelled(afterAMessage(codes.OK, "hang")),
		"a stream that its server times out":    afterAMessage(codes.DeadlineExceeded, ""),
		"the same long before its own deadline": within(time.Hour, afterAMessage(codes.DeadlineExceeded, "")),
		"a message over the limit": func(ctx context.Context, client pb.TestServiceClient) error {
			_, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, 3<<20)}})
			return err
		},
	}
	for code := range codes.Unauthenticated + 1 {
		calls[code.String()], calls[code.String()+" after headers"] = ending(code, secret), ending(code, "after headers")
	}

	for _, failOn := range []string{"", "NotFound, Canceled"} {
		config := breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 1000}, FailOn: breaker.FailOn{GRPCCodes: failOn}}
		server, addr := serveGRPC(t)
		pod := lab.StartPod(t, lab.PodSpec{Breaker: "pay", Options: []breaker.Option{breaker.WithConfig(config)}})
		pick := breakergrpc.Fixed(pod.Breaker)
		direct := connect(t, addr, grpc.WithUnaryInterceptor(breakergrpc.UnaryClientInterceptor(pick)), grpc.WithStreamInterceptor(breakergrpc.StreamClientInterceptor(pick)))
		s, proxied := startGRPC(t, lab.Spec(config), "http://"+addr)
		for name, c := range calls {
			before := pod.Stats()
			wanted := status.Code(c(t.Context(), direct))
			outcome := success
			if after := pod.Stats(); after.Failures > before.Failures {
				outcome = failure
			} else if after.Ignored > before.Ignored {
				outcome = ignored
			}
			s.wantOutcome(name, outcome, func() { want(t, "the code of "+name, status.Code(c(t.Context(), proxied)), wanted) })
		}

		s.wantOutcome("a stream whose server dies", failure, func() {
			stream, err := proxied.FullDuplexCall(t.Context())
			lab.Must(t, err)
			lab.Must(t, stream.Send(&pb.StreamingOutputCallRequest{}))
			_, err = stream.Recv()
			lab.Must(t, err)
			server.Stop()
			_, err = stream.Recv()
			want(t, "its code", status.Code(err), codes.Unavailable)
		})
		s.wantOutcome("no server", failure, func() { want(t, "its code", status.Code(unary(t.Context(), proxied, codes.OK, "")), codes.Unavailable) })
	}
}

func TestAGRPCCallerThatIsStillSendingAtItsDeadlineIsIgnored(t *testing.T) {
	t.Parallel()
	_, addr := serveGRPC(t)
	s, client := startGRPC(t, never, "http://"+addr)
	for _, limit := range []time.Duration{time.Second / 2, 3 * time.Second / 2} { // before and after it is taken for a stream
		s.wantOutcome("an idle upload", ignored, func() {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			stream, err := client.FullDuplexCall(ctx)
			lab.Must(t, err)
			_, err = stream.Recv()
			want(t, "the code", status.Code(err), codes.DeadlineExceeded)
		})
	}
}

func TestTheDeadlineOfAGRPCStreamIsAFailureOnlyIfItsCallerCannotBeToBlame(t *testing.T) {
	t.Parallel()
	_, addr := serveGRPC(t)
	payload := &pb.Payload{Body: make([]byte, 32<<10)}
	hangThen := func(then func(pb.TestService_FullDuplexCallClient)) func(context.Context, pb.TestServiceClient) error {
		return func(ctx context.Context, client pb.TestServiceClient) error {
			stream, err := client.FullDuplexCall(ctx)
			if err != nil {
				return err
			}
			_ = stream.Send(&pb.StreamingOutputCallRequest{ResponseStatus: &pb.EchoStatus{Message: "hang"}})
			then(stream)
			_, err = stream.Recv()
			return err
		}
	}
	for name, c := range map[string]struct {
		outcome string
		call    func(context.Context, pb.TestServiceClient) error
	}{
		// On the wire, this is also a client stream whose caller dawdles.
		"it may have more to send": {ignored, hangThen(func(pb.TestService_FullDuplexCallClient) {})},
		"it has sent all":          {failure, hangThen(func(stream pb.TestService_FullDuplexCallClient) { _ = stream.CloseSend() })},
		"the server has stopped reading": {failure, hangThen(func(stream pb.TestService_FullDuplexCallClient) {
			for err := error(nil); err == nil; {
				err = stream.Send(&pb.StreamingOutputCallRequest{Payload: payload})
			}
		})},
		"its upload still flows": {ignored, func(ctx context.Context, client pb.TestServiceClient) error {
			stream, err := client.StreamingInputCall(ctx)
			if err != nil {
				return err
			}
			for err == nil {
				err = stream.Send(&pb.StreamingInputCallRequest{Payload: payload})
			}
			_, err = stream.CloseAndRecv()
			return err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, client := startGRPC(t, never, "http://"+addr)
			s.wantOutcome(name, c.outcome, func() {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				defer cancel()
				want(t, "the code", status.Code(c.call(ctx, client)), codes.DeadlineExceeded)
			})
		})
	}
}

func TestARoutesTimeoutEndsAGRPCUploadThatIsNotRead(t *testing.T) {
	t.Parallel()
	_, addr := serveGRPC(t)
	s, client := startGRPC(t, never, "http://"+addr+",timeout=1s")
	s.wantOutcome("a stalled upload", failure, func() {
		ctx, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(lab.Patience, cancel).Stop()
		stream, err := client.FullDuplexCall(ctx)
		lab.Must(t, err)
		for err == nil {
			err = stream.Send(&pb.StreamingOutputCallRequest{ResponseStatus: &pb.EchoStatus{Message: "hang"}, Payload: &pb.Payload{Body: make([]byte, 32<<10)}})
		}
		_, err = stream.Recv()
		want(t, "the code", status.Code(err), codes.DeadlineExceeded)
	})
}

func TestAGRPCDeadlineThatPassesWhileConnectingIsAFailure(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer func() { _ = silent.Close() }()
	s, client := startGRPC(t, never, "https://"+silent.Addr().String())
	s.wantOutcome("a handshake with no answer", failure, func() {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second/2)
		defer cancel()
		want(t, "the code", status.Code(unary(ctx, client, codes.OK, "")), codes.DeadlineExceeded)
	})
}

func TestAGRPCCallIsTimedUnlessItMayBeAWatch(t *testing.T) {
	t.Parallel()
	_, addr := serveGRPC(t)
	slow := breaker.Config{Trip: breaker.Trip{SlowCallRate: breaker.SlowCallRate{SlowerThan: 3 * time.Second, Percent: 50, MinimumCalls: 1}}}
	for deadline, trips := range map[time.Duration]int64{0: 0, time.Minute: 1} {
		t.Run(deadline.String(), func(t *testing.T) {
			t.Parallel()
			s, client := startGRPC(t, lab.Spec(slow), "http://"+addr)
			ctx, cancel := context.WithCancel(t.Context())
			if deadline > 0 {
				ctx, cancel = context.WithTimeout(t.Context(), deadline)
			}
			defer cancel()
			time.AfterFunc(4*time.Second, cancel)
			s.wantOutcome("a silent call", ignored, func() { _ = unary(ctx, client, codes.OK, "hang") })
			want(t, "being rejected afterwards", unary(t.Context(), client, codes.OK, "") != nil, trips > 0)
		})
	}
}

func TestAGRPCRejectionIsUnavailableForAsLongAsTheServerAsked(t *testing.T) {
	t.Parallel()
	_, addr := serveGRPC(t)
	for _, manner := range []string{"pushback", "retry info"} {
		_, client := startGRPC(t, inARow(1), "http://"+addr)
		want(t, "the server's code", status.Code(unary(t.Context(), client, codes.ResourceExhausted, manner)), codes.ResourceExhausted)
		var trailer metadata.MD
		st := status.Convert(unary(t.Context(), client, codes.OK, "", grpc.Trailer(&trailer)))
		want(t, "the rejection", st.String(), status.New(codes.Unavailable, "circuit breaker default/pay is open").String())
		want(t, "the causes in its trailer", len(trailer["signalbox-rejected"]), 1)
		wait, err := strconv.Atoi(trailer["retry-after"][0])
		lab.Must(t, err)
		want(t, "the wait being the server's, by "+manner, wait > 500 && wait <= 600, true)
	}
}

func TestALoadBalancersPlainAnswerToGRPCCountsByItsStatus(t *testing.T) {
	t.Parallel()
	balancer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.Header.Get("Answer"))
		http.Error(w, "no", code)
	}))
	balancer.Config.Protocols = new(http.Protocols)
	balancer.Config.Protocols.SetUnencryptedHTTP2(true)
	balancer.Start()
	t.Cleanup(balancer.Close)
	s, client := startGRPC(t, never, balancer.URL)
	for code, outcome := range map[string]string{"503": failure, "413": ignored, "403": success} {
		s.wantOutcome("HTTP "+code, outcome, func() {
			wantIn(t, unary(metadata.AppendToOutgoingContext(t.Context(), "answer", code), client, codes.OK, "").Error(), "received from server: "+code)
		})
	}
}
