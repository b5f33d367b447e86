package breakergrpc

import (
	"context"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/adapter"
	"github.com/signalbox-dev/signalbox/pkg/internal/answer"
)

// CodeError matches, by errors.Is, what a breaker's classifier is given for a call
// that ended with this code. It is for breaker.CountOnly and breaker.IgnoreErrors.
type CodeError codes.Code

func (e CodeError) Error() string {
	if int(e) < len(codeNames) {
		return codeNames[e]
	}
	return "gRPC " + codes.Code(e).String()
}

// codeNames holds each code's class, so that no call allocates it. A status's
// message may hold anything, so it is no part of that.
var codeNames = func() (names [codes.Unauthenticated + 1]string) {
	for code := range names {
		names[code] = "gRPC " + codes.Code(code).String()
	}
	return names
}()

// oversized is how the servers of each language say that a message or its metadata
// is over a limit, in lower case. gRPC has no code of its own for that.
var oversized = []string{
	"larger than max",            // Go, C++, Python, Node.js
	"message too large",          // Go
	"exceeds maximum size",       // Java
	"exceeds the maximum config", // .NET
	"larger than configured max", // Connect
	"metadata size exceeds",      // C++, Python
	"header size exceeded",       // Java
	"header list size to send",   // Go
}

// mistakes are grpc-go's words, under the code Internal, for a call that cannot be
// encoded or decoded as it is. The client and the server use the same ones.
var mistakes = []string{
	"grpc: error while marshaling",
	"grpc: error unmarshalling request",
	"grpc: failed to unmarshal the received message",
	"grpc: error while compressing",
	"grpc: failed to decompress",
	"grpc: failed to read decompressed data",
	"grpc: compressed flag set",
	"grpc: received unexpected payload format",
	"grpc: Compressor is not installed",
	"no codec registered for content-subtype",
	"header key ",
	"there is an empty key in the header",
	"malformed grpc-timeout",
	"malformed binary metadata",
	"per-RPC creds",
	"SendMsg called after CloseSend",
	"cardinality violation: received no request",
	"cardinality violation: received multiple request",
	// How a server refuses a malformed request, and headers over its limit.
	"RST_STREAM with error code: PROTOCOL_ERROR",
	"RST_STREAM with error code: FRAME_SIZE_ERROR",
}

// proxyStatus is followed by the status of a proxy that answered in plain HTTP.
const proxyStatus = "unexpected HTTP status code received from server: "

// ended is a call's error as classifiers get it. It holds its own Answer, so that
// the two are one allocation.
type ended struct {
	error
	status *status.Status
	answer answer.Answer
}

func (e *ended) Unwrap() error              { return e.error }
func (e *ended) GRPCStatus() *status.Status { return e.status }
func (e *ended) Is(target error) bool       { return target == CodeError(e.status.Code()) }

// judge returns what the breaker is told of a call that ended with err.
func judge(ctx context.Context, b *breaker.Breaker, conn *grpc.ClientConn, err error, trailer metadata.MD) error {
	if err == nil {
		return nil
	}
	st := statusOf(err)
	code, message := st.Code(), st.Message()
	if isMistake(code, message) {
		return adapter.ErrNoEvidence
	}
	e := &ended{error: err, status: st}
	a := &e.answer
	a.Err, a.Class, a.Timeout = e, CodeError(code).Error(), code == codes.DeadlineExceeded
	switch {
	case b.FailsOnGRPC(code.String()), unanswered(ctx, conn, code):
		a.Outcome = breaker.Failure
	case code == codes.Canceled:
		a.Outcome = breaker.Ignored
	}
	if isRefusal(code) {
		a.Throttled = code == codes.ResourceExhausted || strings.Contains(message, proxyStatus+"429")
		a.RetryAfter = retryAfter(st, trailer)
	}
	return a
}

// statusOf is status.Convert for an error whose methods cannot be trusted.
func statusOf(err error) (st *status.Status) {
	if adapter.Find(err, func(err error) bool {
		if has, ok := err.(interface{ GRPCStatus() *status.Status }); ok {
			st = has.GRPCStatus()
		}
		return st != nil
	}) {
		return st
	}
	return status.New(codes.Unknown, "")
}

func isMistake(code codes.Code, message string) bool {
	switch code {
	case codes.ResourceExhausted:
		return adapter.ContainsAny(strings.ToLower(message), oversized)
	case codes.Internal, codes.Unknown:
		return adapter.ContainsAny(message, mistakes) || strings.Contains(message, proxyStatus+"4") ||
			adapter.ContainsAny(strings.ToLower(message), oversized)
	default:
		return false
	}
}

// unanswered reports whether gRPC made up the code for want of an answer.
func unanswered(ctx context.Context, conn *grpc.ClientConn, code codes.Code) bool {
	return code == codes.DeadlineExceeded && adapter.Expired(ctx) ||
		code == codes.Unavailable && conn != nil && conn.GetState() != connectivity.Ready
}

// isRefusal reports whether a code may come with a time to wait.
func isRefusal(code codes.Code) bool {
	return code == codes.ResourceExhausted || code == codes.Unavailable
}

func retryAfter(st *status.Status, trailer metadata.MD) time.Duration {
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	if values := trailer["grpc-retry-pushback-ms"]; len(values) == 1 {
		if ms, err := strconv.ParseUint(values[0], 10, 32); err == nil {
			return time.Duration(ms) * time.Millisecond
		}
	}
	return 0
}
