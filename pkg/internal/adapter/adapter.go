// Package adapter holds what the adapters for HTTP, gRPC and SQL have in common.
// It imports only breaker and its insides.
package adapter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// ErrNoEvidence ends a call that says nothing about the dependency.
var ErrNoEvidence = breaker.Ignore(errors.New("no evidence"))

// HasDeadline reports whether ctx has one.
func HasDeadline(ctx context.Context) bool {
	_, ok := ctx.Deadline()
	return ok
}

// Expired reports whether ctx's deadline has passed, which can be a moment before
// ctx says so.
func Expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}

// Cancelled reports whether the caller has given up for a reason of its own.
func Cancelled(ctx context.Context) bool {
	return ctx.Err() == context.Canceled && context.Cause(ctx) != breaker.ErrStalled //nolint:errorlint // as package breaker compares them
}

// maxWrapped is the most errors that are looked at in one tree. Unwrap may go in a circle.
const maxWrapped = 1000

// Find reports whether err or an error that it wraps matches. Unlike errors.As it
// always returns, and does not panic, whatever the errors' methods do.
func Find(err error, match func(error) bool) bool {
	defer func() { _ = recover() }()
	left := maxWrapped
	return find(err, match, &left)
}

func find(err error, match func(error) bool, left *int) bool {
	for ; err != nil && *left > 0; err = errors.Unwrap(err) {
		*left--
		if match(err) {
			return true
		}
		if several, ok := err.(interface{ Unwrap() []error }); ok {
			return slices.ContainsFunc(several.Unwrap(), func(one error) bool { return find(one, match, left) })
		}
	}
	return false
}

// Is is errors.Is for a sentinel error, by way of Find.
func Is(err, target error) bool {
	return Find(err, func(err error) bool { return err == target }) //nolint:errorlint // Find unwraps
}

// Text returns err's text, or nothing if its Error method panics.
func Text(err error) string {
	defer func() { _ = recover() }()
	return err.Error()
}

// ContainsAny reports whether text holds one of the phrases.
func ContainsAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// Move returns *p and leaves the zero value there. It hands on a Permit, of which
// there must be no second copy.
func Move[T any](p *T) (moved T) {
	moved, *p = *p, moved
	return moved
}
