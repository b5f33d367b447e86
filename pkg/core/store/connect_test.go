package store_test

import (
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

func TestABadEndpointIsNamedAndItsPasswordIsNot(t *testing.T) {
	for _, tc := range []struct {
		endpoint store.Endpoint
		says     string
	}{
		{store.Endpoint{URL: "localhost:6379"}, "scheme is missing or unknown"},
		{store.Endpoint{URL: "hunter2@localhost"}, "does not parse"},
		{store.Endpoint{URL: "hunter2:hunter2@localhost:6379"}, "scheme is missing or unknown"},
		{store.Endpoint{URL: "http://:hunter2@localhost"}, "scheme is missing or unknown"},
		{store.Endpoint{URL: "redis+ring://:hunter2@localhost"}, "scheme is unknown"},
		{store.Endpoint{URL: "redis://:hunter2@"}, "no host"},
		{store.Endpoint{URL: "redis://user:hunter2"}, "does not parse"},
		{store.Endpoint{URL: "redis://:hunter2@localhost:port"}, "does not parse"},
		{store.Endpoint{URL: "redis://:hunter2%zz@localhost"}, "percent-encode"},
		{store.Endpoint{URL: "redis://user:12/hunter2@localhost"}, "percent-encode"},
		{store.Endpoint{URL: "redis://user:12#hunter2@localhost"}, "percent-encode"},
		{store.Endpoint{URL: "redis://user:12?hunter2@localhost"}, "percent-encode"},
		{store.Endpoint{URL: "redis://user:a@b?hunter2@localhost"}, "percent-encode"},
		{store.Endpoint{URL: "redis://:hunter2@localhost/zero"}, "invalid database number"},
		{store.Endpoint{URL: "redis://localhost?password=hunter2"}, "unexpected option: password"},
		{store.Endpoint{URL: "redis+sentinel://:hunter2@localhost"}, "master_name"},
		{store.Endpoint{URL: "redis://localhost", PasswordFile: "hunter2"}, "password file: no such file"},
		{store.Endpoint{URL: "redis://localhost", CAFile: "connect.go"}, "does not use TLS"},
		{store.Endpoint{URL: "rediss://localhost", CAFile: "connect.go"}, "no PEM certificate"},
		{store.Endpoint{URL: "rediss://localhost", CA: "hunter2"}, "no PEM certificate"},
		{store.Endpoint{URL: "redis://localhost", CertFile: "connect.go"}, "does not use TLS"},
		{store.Endpoint{URL: "rediss://localhost", KeyFile: "connect.go"}, "with no certificate"},
		{store.Endpoint{URL: "rediss://localhost", CertFile: "connect.go"}, "client certificate: tls: failed to find"},
		{store.Endpoint{URL: "rediss://localhost", CertFile: "connect.go", KeyFile: "hunter2"}, "client key file: no such file"},
	} {
		_, err := tc.endpoint.Connect()
		if err == nil || !strings.Contains(err.Error(), tc.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got error %v, want one with %q and no password", tc.endpoint, err, tc.says)
		}
	}
}
