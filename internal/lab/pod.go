package lab

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// ErrDown is what a dependency of the lab fails with.
var ErrDown = errors.New("the dependency is down")

// Pod is a workload: a client of its own, with one breaker open.
type Pod struct {
	*breaker.Breaker
	Client *breaker.Client
	Node   string
	// Log is what the client has logged.
	Log Buffer

	t           T
	mu          sync.Mutex
	transitions []breaker.Transition
}

// PodSpec says how to start a Pod.
type PodSpec struct {
	// URL is Redis's, or "" to run in memory.
	URL, Node, Breaker string
	Client             []breaker.ClientOption
	Options            []breaker.Option
}

// StartPod starts a pod in namespace default. It is closed when the test ends.
func StartPod(t T, spec PodSpec) *Pod {
	t.Helper()
	p := &Pod{Node: spec.Node, t: t}
	var err error
	p.Client, err = breaker.New(append([]breaker.ClientOption{
		breaker.WithRedisURL(spec.URL), breaker.WithNode(spec.Node), breaker.WithNamespace("default"),
		breaker.WithLogger(slog.New(slog.NewTextHandler(&p.Log, nil))),
		breaker.OnTransition(func(transition breaker.Transition) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.transitions = append(p.transitions, transition)
		}),
	}, spec.Client...)...)
	Must(t, err)
	t.Cleanup(func() { _ = p.Client.Close() })
	p.Breaker, err = p.Client.Breaker(context.Background(), spec.Breaker, spec.Options...)
	Must(t, err)
	return p
}

// On returns the pod as it calls one key. The log and the transitions stay with p.
func (p *Pod) On(key string) *Pod {
	return &Pod{Breaker: p.For(key), Client: p.Client, Node: p.Node, t: p.t}
}

// On is Pod.On for each of the pods.
func On(key string, pods ...*Pod) (keyed []*Pod) {
	for _, p := range pods {
		keyed = append(keyed, p.On(key))
	}
	return keyed
}

// Try makes a call that returns result, and reports whether it ran.
func (p *Pod) Try(result error) (ran bool) {
	_ = p.Do(context.Background(), func(context.Context) error {
		ran = true
		return result
	})
	return ran
}

// Run makes n calls that return result. All must run.
func (p *Pod) Run(n int, result error) {
	p.t.Helper()
	for i := range n {
		if !p.Try(result) {
			p.t.Fatalf("%s rejected call %d of %d: %+v", p.Node, i+1, n, p.Metadata())
		}
	}
}

// Fail makes n failing calls. All must run.
func (p *Pod) Fail(n int) {
	p.t.Helper()
	p.Run(n, ErrDown)
}

// Succeed makes n good calls. All must run.
func (p *Pod) Succeed(n int) {
	p.t.Helper()
	p.Run(n, nil)
}

// Probe calls until a call runs, and has that one return result.
func (p *Pod) Probe(result error) {
	p.t.Helper()
	permit := p.Lease()
	permit.Done(result)
}

// Lease calls until a call is allowed, and leaves that one running.
func (p *Pod) Lease() (permit breaker.Permit) {
	p.t.Helper()
	Eventually(p.t, func() (err error) {
		permit, err = p.Allow(context.Background())
		return err
	})
	return // naming the permit would copy it
}

// Rejects returns an error unless a call is rejected without running.
func (p *Pod) Rejects() error {
	ran := errors.New("it ran")
	err := p.Do(context.Background(), func(context.Context) error { return breaker.Ignore(ran) })
	if !errors.Is(err, breaker.ErrOpen) {
		return fmt.Errorf("%s did not reject a call: %w", p.Node, err)
	}
	return nil
}

// Transitions returns what OnTransition has been told.
func (p *Pod) Transitions() []breaker.Transition {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.transitions)
}

// Logged returns how many log lines hold the words.
func (p *Pod) Logged(words string) int { return strings.Count(p.Log.String(), words) }

// All returns a check that every pod has the color.
func All(color breaker.Color, pods ...*Pod) func() error {
	return each(pods, func(p *Pod) error { return Equal("the color on "+p.Node, p.Color(), color) })
}

// Sharing returns a check that every pod is, or is not, in touch with the fleet.
func Sharing(want bool, pods ...*Pod) func() error {
	return each(pods, func(p *Pod) error { return Equal("Shared on "+p.Node, p.Stats().Shared, want) })
}

func each(pods []*Pod, check func(*Pod) error) func() error {
	return func() error {
		for _, p := range pods {
			if err := check(p); err != nil {
				return err
			}
		}
		return nil
	}
}
