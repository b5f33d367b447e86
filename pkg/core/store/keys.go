package store

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// DefaultPrefix is the key prefix when none is set.
const DefaultPrefix = "signalbox"

const (
	label         = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	maxNamespace  = 63
	maxObjectName = 253
)

var (
	namespacePattern = regexp.MustCompile(`^` + label + `$`)
	namePattern      = regexp.MustCompile(`^` + label + `(\.` + label + `)*$`)
	prefixPattern    = regexp.MustCompile(`^[-A-Za-z0-9_.:]{1,64}$`)
)

// Name identifies a breaker, as a resource's namespace and name do.
type Name struct {
	Namespace, Name string
}

func (n Name) String() string { return n.Namespace + "/" + n.Name }

// ParseName reads "name" or "namespace/name". Its error does not repeat the
// input, which may be a URL with a password in it.
func ParseName(s, defaultNamespace string) (Name, error) {
	n := Name{defaultNamespace, s}
	if namespace, name, ok := strings.Cut(s, "/"); ok {
		n = Name{namespace, name}
	}
	if !ValidNamespace(n.Namespace) || len(n.Name) > maxObjectName || !namePattern.MatchString(n.Name) {
		return Name{}, fmt.Errorf(`a breaker's name looks like "payments" or "shop/payments": lower-case letters, `+
			`digits, '-' and '.', with a letter or digit at each end, in at most %d characters`, maxObjectName)
	}
	return n, nil
}

// ValidNamespace reports whether s can be a Kubernetes namespace.
func ValidNamespace(s string) bool { return len(s) <= maxNamespace && namespacePattern.MatchString(s) }

func checkPrefix(prefix string) (string, error) {
	prefix = cmp.Or(prefix, DefaultPrefix)
	if !prefixPattern.MatchString(prefix) {
		return "", fmt.Errorf("the key prefix (%s) must be 1 to 64 letters, digits, '-', '_', '.' or ':'", EnvKeyPrefix)
	}
	return prefix, nil
}

// root begins every key and channel. The version is the layout's.
func (s *Store) root() string { return s.prefix + ":v1:" }

// key names one of a breaker's keys or channels. The braces keep all of them
// in one Cluster slot.
func (s *Store) key(n Name, part string) string {
	return s.root() + "{" + n.Namespace + "/" + n.Name + "}:" + part
}

// keys returns a breaker's keys in the order that prelude.lua names them.
func (s *Store) keys(n Name) []string {
	base := s.key(n, "")
	return []string{base + "config", base + "state", base + "pool", base + "clients", base + "log"}
}

// nameIn returns the breaker that a key or channel belongs to.
func (s *Store) nameIn(key string) (Name, bool) {
	rest, ours := strings.CutPrefix(key, s.root()+"{")
	tag, _, closed := strings.Cut(rest, "}:")
	namespace, name, both := strings.Cut(tag, "/")
	return Name{namespace, name}, ours && closed && both
}
