package breaker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"reflect"
	"syscall"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// Classed is an error that names its own class, such as "HTTP 503". The class is
// what status and Events show of the last failure, so it must hold no secret.
type Classed interface {
	error
	FailureClass() string
}

// Throttled is an error by which a dependency refused a call for its rate or a
// quota. An automatic breaker takes it as it does HTTP 429.
type Throttled interface {
	error
	// RetryAfter is how long the dependency asked its callers to wait, or zero.
	RetryAfter() time.Duration
}

// maxWrapped is the most errors that are looked at in one tree. Unwrap may go in a circle.
const maxWrapped = 1000

// findings is what one walk through an error's tree has found. Where several
// errors give a name, the outermost stands.
type findings struct {
	// blameless is whether the error says nothing of the dependency: it is marked
	// by Ignore, is a breaker's rejection, or this process ran out of files.
	blameless bool
	// rejected is whether the error is a breaker's rejection.
	rejected bool
	// rejection is that, if it says whose it is.
	rejection *OpenError
	// malformed is whether a method panicked, or the tree has no end.
	malformed          bool
	timeout, throttled bool
	retryAfter         time.Duration

	// From the best name for the failure to the worst.
	ownName, cause, operation, typeName string

	seen int
}

func (f *findings) class(timeout bool) string {
	switch {
	case f.ownName != "":
		return text.Clean(f.ownName, circuit.MaxText)
	case f.cause != "":
		return f.cause
	case timeout:
		return "timeout"
	}
	return cmp.Or(f.operation, f.typeName, "unclassified error")
}

// The errors of errors.New and fmt.Errorf are most errors, and hold only words.
var (
	plainType   = reflect.TypeOf(errors.New(""))
	wrapperType = reflect.TypeOf(fmt.Errorf("%w", io.EOF))
)

func (f *findings) inspect(err error) {
	if reflect.TypeOf(err) == plainType {
		f.notePlain(err)
		return
	}
	defer func() {
		if recover() != nil {
			f.malformed = true
		}
	}()
	f.walk(err)
}

// walk does once what errors.As would repeat for each type.
func (f *findings) walk(err error) {
	for err != nil {
		if f.seen++; f.seen > maxWrapped {
			f.malformed = true
			return
		}
		if several, ok := err.(interface{ Unwrap() []error }); ok {
			f.noteMethods(err)
			for _, one := range several.Unwrap() {
				f.walk(one)
			}
			return
		}
		switch reflect.TypeOf(err) {
		case plainType:
			f.notePlain(err)
		case wrapperType:
		default:
			f.noteType(err)
			f.noteMethods(err)
		}
		err = errors.Unwrap(err)
	}
}

//nolint:errorlint // walk unwraps
func (f *findings) notePlain(err error) {
	switch err {
	case ErrOpen:
		f.blameless, f.rejected = true, true
	case ErrPanic:
		f.noteCause("panic")
	case io.EOF, io.ErrUnexpectedEOF:
		f.noteCause("connection closed")
	case context.Canceled:
		f.operation = cmp.Or(f.operation, "cancelled, but not by the caller")
	}
}

func (f *findings) noteType(err error) {
	switch err := err.(type) { //nolint:errorlint // walk unwraps
	case *ignoredError:
		f.blameless = true
	case *OpenError:
		f.blameless, f.rejected, f.rejection = true, true, err
	case syscall.Errno:
		f.noteErrno(err)
	case *net.DNSError:
		f.noteCause("DNS failure")
	case *tls.CertificateVerificationError:
		f.noteCause("TLS certificate not valid")
	case tls.RecordHeaderError, tls.AlertError:
		f.noteCause("TLS handshake failed")
	case *net.OpError:
		switch err.Op {
		case "remote error", "local error": // how crypto/tls reports an alert
			f.noteCause("TLS handshake failed")
		case "dial", "proxyconnect":
			f.operation = cmp.Or(f.operation, "cannot connect")
		default:
			f.operation = cmp.Or(f.operation, "network error")
		}
	case *url.Error: // it only adds words
	default:
		f.typeName = cmp.Or(f.typeName, reflect.TypeOf(err).String())
	}
}

func (f *findings) noteErrno(errno syscall.Errno) {
	switch errno {
	case syscall.ECONNREFUSED:
		f.noteCause("connection refused")
	case syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE:
		f.noteCause("connection reset")
	case syscall.EHOSTUNREACH, syscall.ENETUNREACH:
		f.noteCause("host unreachable")
	case syscall.EMFILE, syscall.ENFILE:
		f.blameless = true
	default:
		if !errno.Timeout() {
			f.noteCause(errno.Error()) // the system's own fixed words
		}
	}
}

//nolint:errorlint // walk unwraps
func (f *findings) noteMethods(err error) {
	if classed, ok := err.(Classed); ok && f.ownName == "" {
		f.ownName = classed.FailureClass()
	}
	if database, ok := err.(interface{ SQLState() string }); ok && f.ownName == "" {
		if state := database.SQLState(); len(state) == 5 {
			f.ownName = "SQLSTATE " + state
		}
	}
	if timed, ok := err.(interface{ Timeout() bool }); ok && timed.Timeout() {
		f.timeout = true
	}
	if throttled, ok := err.(Throttled); ok && !f.throttled {
		f.throttled, f.retryAfter = true, throttled.RetryAfter()
	}
}

func (f *findings) noteCause(cause string) { f.cause = cmp.Or(f.cause, cause) }

func isRejection(err error) bool {
	var found findings
	found.inspect(err)
	return found.rejected
}
