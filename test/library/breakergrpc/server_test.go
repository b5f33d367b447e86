package breakergrpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// secret is the message of every error that the server returns.
const secret = "token=hunter2"

// hang is the code that asks the server never to answer.
const hang codes.Code = 99

var threeInARow = breaker.WithConfig(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 3}, Recovery: breaker.Recovery{CoolOff: 5 * time.Second}})

// service answers each request with the code that it asks for.
type service struct {
	pb.UnimplementedTestServiceServer
	calls atomic.Int64
}

func answer(ctx context.Context, asked *pb.EchoStatus) error {
	if codes.Code(asked.GetCode()) == hang {
		<-ctx.Done()
		return status.FromContextError(ctx.Err()).Err()
	}
	if message := asked.GetMessage(); message != "please" {
		return status.Error(codes.Code(asked.GetCode()), message)
	}
	return status.Error(codes.Code(asked.GetCode()), secret)
}

func (s *service) UnaryCall(ctx context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	s.calls.Add(1)
	return &pb.SimpleResponse{Username: "ada"}, answer(ctx, request.GetResponseStatus())
}

func (s *service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	s.calls.Add(1)
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = answer(stream.Context(), request.GetResponseStatus())
		}
		if err == nil {
			err = stream.Send(&pb.StreamingOutputCallResponse{})
		}
		if err != nil {
			return err
		}
	}
}

func (s *service) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	for {
		if _, err := stream.Recv(); errors.Is(err, io.EOF) {
			return stream.SendAndClose(&pb.StreamingInputCallResponse{})
		} else if err != nil {
			return err
		}
	}
}

// bench is a server on loopback, and a client with a breaker in front of it.
type bench struct {
	*breaker.Breaker
	t       *testing.T
	client  *breakertest.Client
	pick    breakergrpc.Picker
	service service
	server  *grpc.Server
	conn    *grpc.ClientConn
	stub    pb.TestServiceClient
}

func newBench(t *testing.T, opts ...breaker.Option) *bench {
	b := &bench{t: t, client: breakertest.NewClient(), server: grpc.NewServer(grpc.MaxRecvMsgSize(2<<20), grpc.MaxHeaderListSize(8<<10))}
	b.Breaker = b.client.Open("payments", append([]breaker.Option{threeInARow}, opts...)...)
	b.pick = breakergrpc.Fixed(b.Breaker)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	pb.RegisterTestServiceServer(b.server, &b.service)
	go func() { _ = b.server.Serve(listener) }()

	pick := func(ctx context.Context, method string) (*breaker.Breaker, error) { return b.pick(ctx, method) }
	b.conn, err = grpc.NewClient("passthrough:///"+listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithUnaryInterceptor(breakergrpc.UnaryClientInterceptor(pick)),
		grpc.WithStreamInterceptor(breakergrpc.StreamClientInterceptor(pick)))
	lab.Must(t, err)
	b.stub = pb.NewTestServiceClient(b.conn)
	t.Cleanup(func() {
		_ = b.conn.Close()
		b.server.Stop()
		_ = b.client.Close()
	})
	return b
}

// caller makes one call that asks for a code, and returns its error.
type caller func(b *bench, ctx context.Context, code codes.Code, opts ...grpc.CallOption) error

func (b *bench) unary(ctx context.Context, code codes.Code, opts ...grpc.CallOption) error {
	reply, err := b.stub.UnaryCall(ctx, &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(code), Message: "please"}}, opts...)
	if err == nil && reply.GetUsername() != "ada" {
		b.t.Errorf("the reply is %v", reply)
	}
	return err
}

func (b *bench) streamed(ctx context.Context, code codes.Code, opts ...grpc.CallOption) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := b.stub.FullDuplexCall(ctx, opts...)
	if err != nil {
		return err
	}
	if err = exchange(stream, code); err != nil {
		return err
	}
	_ = stream.CloseSend() // its error would be Recv's
	if _, err = stream.Recv(); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func exchange(stream pb.TestService_FullDuplexCallClient, code codes.Code) error {
	err := stream.Send(&pb.StreamingOutputCallRequest{ResponseStatus: &pb.EchoStatus{Code: int32(code), Message: "please"}})
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.Recv()
	}
	return err
}

// bothKinds runs a test with unary calls, and again with streams.
func bothKinds(t *testing.T, test func(*testing.T, caller)) {
	t.Run("unary", func(t *testing.T) { test(t, (*bench).unary) })
	t.Run("stream", func(t *testing.T) { test(t, (*bench).streamed) })
}

func (b *bench) counted(want breaker.Stats) func() error {
	return func() error { return lab.Equal("Stats", b.Stats(), want) }
}

func (b *bench) want(stats breaker.Stats) {
	b.t.Helper()
	lab.Must(b.t, b.counted(stats)())
}
