package breakerhttp_test

import (
	"net/http"
	"testing"

	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func TestPerHostGivesEachHostOneKey(t *testing.T) {
	pick := breakerhttp.PerHost(breakertest.NewClient().Open("hooks"))
	for url, want := range map[string]string{
		"https://user:secret@Hooks.Example.com/a?token=secret": "hooks.example.com",
		"https://hooks.example.com:443":                        "hooks.example.com",
		"http://hooks.example.com:443":                         "hooks.example.com:443",
		"https://hooks.example.com:8443":                       "hooks.example.com:8443",
		"http://[2001:db8::80]:80":                             "[2001:db8::80]",
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		if err != nil {
			t.Fatal(err)
		}
		b, err := pick(request)
		if key, _ := b.Key(); err != nil || key != want {
			t.Errorf("%s has the key %q (%v), want %q", url, key, err, want)
		}
	}
}
