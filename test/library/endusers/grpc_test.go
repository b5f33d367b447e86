package endusers_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakergrpc"
)

type service struct {
	pb.UnimplementedTestServiceServer
}

func (service) UnaryCall(_ context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	time.Sleep(time.Millisecond)
	return &pb.SimpleResponse{Payload: request.GetPayload()}, nil
}

func (service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		request, err := stream.Recv()
		if err == nil {
			err = stream.Send(&pb.StreamingOutputCallResponse{Payload: request.GetPayload()})
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// opaque is the codec of a proxy, and of a user who may send any bytes.
type opaque struct{}

func (opaque) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }
func (opaque) Name() string                  { return "proto" }
func (opaque) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = append([]byte(nil), data...)
	return nil
}

var duplex = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

// forward is a proxy's handler. It passes on metadata, messages and cancellation.
func forward(to *grpc.ClientConn) grpc.StreamHandler {
	return func(_ any, in grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(in)
		headers, _ := metadata.FromIncomingContext(in.Context())
		// As a gateway does with the headers of a plain HTTP request.
		headers.Append("x-name", headers.Get("x-name-bin")...)
		ctx := metadata.NewOutgoingContext(in.Context(), headers)
		var message []byte
		if method == pb.TestService_UnaryCall_FullMethodName {
			if err := in.RecvMsg(&message); err != nil {
				return err
			}
			if err := to.Invoke(ctx, method, &message, &message); err != nil {
				return err
			}
			return in.SendMsg(&message)
		}
		out, err := to.NewStream(ctx, duplex, method)
		if err != nil {
			return err
		}
		go func() {
			var message []byte
			for in.RecvMsg(&message) == nil && out.SendMsg(&message) == nil {
				continue
			}
			_ = out.CloseSend()
		}()
		for err == nil {
			if err = out.RecvMsg(&message); err == nil {
				err = in.SendMsg(&message)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
}

func serveGRPC(t *testing.T, server *grpc.Server, opts ...grpc.DialOption) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), append(opts, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodec(opaque{})))...)
	lab.Must(t, err)
	t.Cleanup(func() {
		_ = conn.Close()
		server.Stop()
	})
	return conn
}

func TestNoGRPCCallIsCountedAgainstAHealthyBackend(t *testing.T) {
	t.Parallel()
	b := watch(t, "proxy")
	origin := grpc.NewServer(grpc.MaxRecvMsgSize(backendBodyLimit), grpc.MaxHeaderListSize(backendHeaderLimit))
	pb.RegisterTestServiceServer(origin, service{})
	toOrigin := serveGRPC(t, origin,
		grpc.WithUnaryInterceptor(breakergrpc.UnaryClientInterceptor(breakergrpc.Fixed(b))),
		grpc.WithStreamInterceptor(breakergrpc.StreamClientInterceptor(breakergrpc.Fixed(b))))
	proxy := grpc.NewServer(grpc.ForceServerCodec(opaque{}), grpc.UnknownServiceHandler(forward(toOrigin)),
		grpc.MaxRecvMsgSize(proxyBodyLimit), grpc.MaxHeaderListSize(proxyHeaderLimit))
	toProxy := serveGRPC(t, proxy)

	crowd(func(r *rand.Rand) {
		ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(t.Context(), sometimes(r, nil,
			[]string{"cookie", strings.Repeat("a", backendHeaderLimit+r.IntN(backendHeaderLimit))},
			[]string{"x-name-bin", "a\nb"}, []string{"connection", "close"}, []string{"host", "a", "host", "b"})...))
		defer cancel()
		time.AfterFunc(patience(r), cancel)
		stream, err := toProxy.NewStream(ctx, duplex, sometimes(r,
			oneOf(r, pb.TestService_UnaryCall_FullMethodName, pb.TestService_FullDuplexCall_FullMethodName),
			pb.TestService_EmptyCall_FullMethodName, pb.TestService_StreamingOutputCall_FullMethodName, "/no.Such/Method", "/a b/c"))
		if err != nil {
			return
		}
		for range sometimes(r, 1, 0, 2, 5) {
			message, _ := proto.Marshal(&pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, bodySize(r))}})
			message = sometimes(r, message, message[:len(message)/2], []byte{0xff, 0xff})
			_ = stream.SendMsg(&message)
		}
		if r.IntN(5) > 0 {
			_ = stream.CloseSend()
		}
		for stream.RecvMsg(new([]byte)) == nil && r.IntN(5) > 0 {
			continue
		}
	})
	proxy.GracefulStop()
	wantNoFailure(t, b)
}
