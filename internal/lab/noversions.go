//go:build !versions

package lab

var (
	// Servers are the programs in bin/ that tests try as the store.
	Servers = []string{"redis-server"}
	// Helm is the program in bin/ that tests of locks apply charts with.
	Helm = "helm"
)
