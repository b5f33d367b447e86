//go:build versions

package lab

// Under "make test-versions", tests use the other programs that are supported.
var (
	Servers = []string{"redis-server-7", "valkey-server"}
	Helm    = "helm-3"
)
