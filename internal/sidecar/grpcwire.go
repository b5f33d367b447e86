package sidecar

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// This file reads gRPC's headers into the statuses that grpc-go's client would make
// of them, in its words, since those are what breakergrpc knows.

func isGRPC(r *http.Request) bool { return r.ProtoMajor == 2 && holdsGRPC(r.Header) }

func holdsGRPC(header http.Header) bool {
	rest, ok := strings.CutPrefix(header.Get("Content-Type"), "application/grpc")
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

var timeoutUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// parseTimeout reads grpc-timeout. One of over a year is as good as none.
func parseTimeout(text string) (time.Duration, bool) {
	if text == "" {
		return 0, false
	}
	unit := timeoutUnits[text[len(text)-1]]
	n, err := strconv.ParseUint(text[:len(text)-1], 10, 32)
	return time.Duration(n) * unit, err == nil && unit > 0 && time.Duration(n) <= 365*24*time.Hour/unit
}

// codeOfHTTP is gRPC's reading of an answer in plain HTTP.
func codeOfHTTP(status int) codes.Code {
	switch status {
	case http.StatusBadRequest:
		return codes.Internal
	case http.StatusUnauthorized:
		return codes.Unauthenticated
	case http.StatusForbidden:
		return codes.PermissionDenied
	case http.StatusNotFound:
		return codes.Unimplemented
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return codes.Unavailable
	}
	return codes.Unknown
}

// statusOfHeaders returns nil if messages may follow, and otherwise is as statusOfTrailers.
func statusOfHeaders(response *http.Response) error {
	switch {
	case !holdsGRPC(response.Header):
		return status.Errorf(codeOfHTTP(response.StatusCode), "unexpected HTTP status code received from server: %d", response.StatusCode)
	case response.Header.Get("Grpc-Status") != "":
		return statusOfTrailers(response.Header)
	}
	return nil
}

// statusOfTrailers returns io.EOF for OK, as RecvMsg does.
func statusOfTrailers(trailer http.Header) error {
	code, err := strconv.ParseInt(trailer.Get("Grpc-Status"), 10, 32)
	switch {
	case err != nil:
		return status.Error(codes.Internal, "server closed the stream without sending trailers")
	case code == 0:
		return io.EOF
	}
	var st spb.Status
	if details, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(trailer.Get("Grpc-Status-Details-Bin"), "=")); err == nil {
		_ = proto.Unmarshal(details, &st) // the code stands without them
	}
	st.Code, st.Message = int32(code), trailer.Get("Grpc-Message")
	if message, err := url.PathUnescape(st.Message); err == nil {
		st.Message = message
	}
	return status.ErrorProto(&st)
}

// statusOfBreak returns the status of a call that ended with no status from its server.
func statusOfBreak(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return status.FromContextError(context.DeadlineExceeded).Err()
	}
	// net/http has no types for these.
	switch text := err.Error(); {
	case strings.Contains(text, "request header list larger"):
		return status.Error(codes.Internal, "header list size to send violates the maximum size set by server")
	case strings.Contains(text, "CANCEL; received from peer"):
		return status.Error(codes.Canceled, "stream terminated by RST_STREAM with error code: CANCEL")
	case strings.Contains(text, "PROTOCOL_ERROR; received from peer"), strings.Contains(text, "FRAME_SIZE_ERROR; received from peer"):
		return status.Error(codes.Internal, "stream terminated by RST_STREAM with error code: PROTOCOL_ERROR")
	case strings.Contains(text, "graceful shutdown GOAWAY"):
		return breaker.Ignore(unanswered{err}) // grpc-go would have sent the call again
	}
	return unanswered{err}
}

// unanswered is the error of a call that did not reach its server, or lost it.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

func (u unanswered) GRPCStatus() *status.Status {
	if isTimeout(u.error) {
		return status.New(codes.DeadlineExceeded, "the upstream did not answer in time")
	}
	return status.New(codes.Unavailable, describe(u.error))
}

// failIfUnanswered makes such a call a failure whatever failOn lists. In a Go
// program breakergrpc tells it by the state of the grpc.ClientConn.
func failIfUnanswered(err error) breaker.Outcome {
	if _, ok := errors.AsType[unanswered](err); ok {
		return breaker.Failure
	}
	return breaker.Default
}

func trailersOf(err error) http.Header {
	trailer := make(http.Header)
	setStatus(trailer, status.Code(err), "the call broke off between the proxy and its upstream")
	return trailer
}

func setStatus(header http.Header, code codes.Code, message string) {
	header.Set("Grpc-Status", fmt.Sprint(uint32(code)))
	header.Set("Grpc-Message", url.PathEscape(message))
}

func codeOfProblem(p problem) codes.Code {
	if p.Code == upstreamTimeout.Code {
		return codes.DeadlineExceeded
	}
	return codeOfHTTP(p.Status)
}
