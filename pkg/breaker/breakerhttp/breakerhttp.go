// Package breakerhttp puts a breaker around HTTP clients and servers. It imports
// only breaker, its insides and the standard library.
package breakerhttp

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// Picker chooses the breaker for a request. A nil breaker leaves the request
// unguarded, and an error fails it.
type Picker func(*http.Request) (*breaker.Breaker, error)

// Fixed is the Picker that always chooses b.
func Fixed(b *breaker.Breaker) Picker {
	return func(*http.Request) (*breaker.Breaker, error) { return b, nil }
}
