package breakerhttp

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// PerHost is the Picker that chooses b's key for the host that a request goes to. The
// key is in lower case, and has the port unless that is the scheme's default:
// "hooks.example.com", or "hooks.example.com:8443".
func PerHost(b *breaker.Breaker) Picker {
	return func(request *http.Request) (*breaker.Breaker, error) {
		host := strings.ToLower(cmp.Or(request.URL.Host, request.Host))
		return b.For(strings.TrimSuffix(host, defaultPorts[request.URL.Scheme])), nil
	}
}
