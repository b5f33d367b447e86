// Package cluster follows docs/install.md on one node with a real kubelet,
// controller manager and scheduler. "make test-cluster" runs it, as root.
package cluster
