package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

var (
	// ErrCorrupt means that one breaker's data cannot be read.
	ErrCorrupt = errors.New("unreadable data in Redis")
	// ErrNewerFormat means that a later release wrote one breaker's data.
	ErrNewerFormat = errors.New("data in Redis has a newer format than this release reads; upgrade it")
)

// FencedError means that the config was written in a later term, or for a later generation.
type FencedError struct {
	// Term is the config's.
	Term int64
}

func (FencedError) Error() string { return "a newer operator has written this breaker's config" }

// translate turns the refusals of our scripts into this package's errors.
func translate(err error) error {
	var reply redis.Error
	if !errors.As(err, &reply) {
		return err
	}
	message := reply.Error()
	var fenced FencedError
	if _, err := fmt.Sscanf(message, "SIGNALBOX_FENCED %d", &fenced.Term); err == nil {
		return fenced
	}
	switch {
	case strings.Contains(message, "WRONGTYPE"):
		return corrupt("keys", errors.New("one has the wrong type"))
	case strings.HasPrefix(message, "ERR user_script"):
		return corrupt("totals", errors.New("a script cannot work on them"))
	}
	return err
}

// OneBreaker reports whether err is about one breaker's keys, not all of Redis.
func OneBreaker(err error) bool {
	return Unreadable(err) || redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "SIGNALBOX")
}

// RefusedInScript reports whether an ACL has let a script start, and refused one of its commands.
func RefusedInScript(err error) bool { return redis.HasErrorPrefix(err, "ACL failure") }

// AtLimit reports whether a script refused a request because a breaker has too many clients or keys.
func AtLimit(err error) bool { return redis.HasErrorPrefix(err, "SIGNALBOX ") }

// Unreadable reports whether err is about what a breaker's keys hold.
func Unreadable(err error) bool { return errors.Is(err, ErrCorrupt) || errors.Is(err, ErrNewerFormat) }

// scriptPosition is what Redis adds to an error that a script met.
var scriptPosition = regexp.MustCompile(` script: [0-9a-f]{40}.*`)

// Describe says what went wrong in words fit for a log or a status. They hold
// no credential, and are the same each time that the same fault occurs.
func Describe(err error) string {
	var (
		reply     redis.Error
		dns       *net.DNSError
		cert      *tls.CertificateVerificationError
		op        *net.OpError
		noPrimary noPrimaryError
	)
	switch {
	case errors.As(err, &noPrimary):
		return noPrimary.Error()
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return "Redis did not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "Redis refused the connection"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "Redis closed the connection"
	case errors.As(err, &dns):
		return "Redis's host name does not resolve"
	case errors.As(err, &cert):
		return "Redis's certificate is not trusted: " + text.Clean(cert.Err.Error(), 200)
	case errors.As(err, &op) && op.Err.Error() == "tls: certificate required":
		return "Redis requires a client certificate; set " + EnvCertFile + " and " + EnvKeyFile
	case errors.As(err, &op):
		return "cannot reach Redis: " + op.Err.Error()
	case errors.As(err, &reply):
		// A server that does not know a command repeats its arguments, AUTH's too.
		message, _, _ := strings.Cut(reply.Error(), ", with args beginning")
		message = scriptPosition.ReplaceAllString(message, "")
		return "Redis answered: " + text.Clean(message, 200)
	}
	return text.Clean(err.Error(), 200)
}
