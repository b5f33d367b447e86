package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

// selection is the breakers that a command line is about.
type selection struct {
	names         []string
	selector      string
	allNamespaces bool
}

func (s *selection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Choose breakers by label, such as team=shop or 'tier in (a,b)'")
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
}

// kinds are the prefixes that a name may have, as "kubectl get -o name" prints one.
var kinds = []string{"cb", "circuitbreaker", resource, "circuitbreaker.signalbox.dev", resource + ".signalbox.dev"}

// parse takes the names, and checks them against the flags.
func (s *selection) parse(args []string) error {
	for _, name := range args {
		if prefix, rest, found := strings.Cut(name, "/"); found {
			if !slices.Contains(kinds, strings.ToLower(prefix)) {
				return fmt.Errorf("%q is not a name; for a breaker in another namespace write: %s -n %s", name, rest, prefix)
			}
			name = rest
		}
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("%q is not a breaker's name, which has only lower-case letters, digits, '-' and '.'%s", name, colorHint(name))
		}
		if !slices.Contains(s.names, name) {
			s.names = append(s.names, name)
		}
	}
	selector, err := labels.Parse(s.selector)
	switch {
	case err != nil:
		return fmt.Errorf("--selector %q: %w", s.selector, err)
	case selector.Empty():
		s.selector = "" // blanks must not pass for a choice
	}
	switch {
	case len(s.names) > 0 && s.selector != "":
		return errors.New("give names or --selector, not both")
	case len(s.names) > 0 && s.allNamespaces:
		return errors.New("a name needs its namespace: use -n, not --all-namespaces")
	}
	return nil
}

// colorHint is for someone who wrote "lock payments red".
func colorHint(name string) string {
	if color, err := parseColor(name); err == nil {
		return "; a lock's color is given as --color " + string(color)
	}
	return ""
}

func (s *selection) namespace(c *cluster) string {
	if s.allNamespaces {
		return ""
	}
	return c.namespace
}

// find returns the breakers. A name that is missing is an error, so that a typo
// does not leave a change half made.
func (s *selection) find(ctx context.Context, c *cluster) ([]report.Breaker, error) {
	if len(s.names) == 0 {
		return c.list(ctx, s.namespace(c), s.selector)
	}
	var found []report.Breaker
	for _, name := range s.names {
		b, err := c.get(ctx, c.namespace, name)
		if apierrors.IsNotFound(err) {
			return nil, fmt.Errorf(`there is no breaker %q in namespace %s%s`, name, c.namespace,
				cmp.Or(colorHint(name), `; "kubectl signalbox status -A" lists them all`))
		} else if err != nil {
			return nil, err
		}
		found = append(found, b)
	}
	return found, nil
}

// read connects, and returns the breakers that a command line chooses.
func (a *app) read(ctx context.Context, s *selection, args []string) (*cluster, []report.Breaker, error) {
	if err := s.parse(args); err != nil {
		return nil, nil, err
	}
	c, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	found, err := s.find(ctx, c)
	return c, found, err
}

// includes reports whether a breaker that the API server sent was asked for.
func (s *selection) includes(cb *v1alpha1.CircuitBreaker) bool {
	return len(s.names) == 0 || slices.Contains(s.names, cb.Name)
}

// nothing says that no breaker was found.
func (s *selection) nothing(c *cluster) string {
	words := "no breakers in namespace " + c.namespace
	if s.allNamespaces {
		words = "no breakers in any namespace"
	}
	if s.selector != "" {
		words += " match " + s.selector
	}
	return words
}

func sortBreakers(breakers []report.Breaker) {
	slices.SortFunc(breakers, func(a, b report.Breaker) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}
