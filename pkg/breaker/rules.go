package breaker

import (
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

const (
	// ruleWait is the longest that a failed call waits for the program's trip rules.
	ruleWait = 200 * time.Millisecond
	// maxQuestions is how many may wait behind a slow rule.
	maxQuestions = 64
)

// A rule's name becomes a condition's reason, so it must be a valid one.
var ruleName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`)

func checkRules(rules []tripRule) (err error) {
	for _, rule := range rules {
		if !ruleName.MatchString(rule.name) {
			err = errors.Join(err, fmt.Errorf("trip rule %.80q needs a name like ErrorBudget: up to 64 letters and digits", rule.name))
		}
	}
	return err
}

// ruleRunner asks the program's own trip rules, one question at a time and under no lock.
type ruleRunner struct {
	questions *queue[question]
	// stuck is set from when a call gives up waiting until a rule next returns.
	stuck atomic.Bool
}

type question struct {
	breaker *Breaker
	protocol.Question
	metadata Metadata
	done     chan struct{}
}

func newRuleRunner(c *Client) *ruleRunner {
	r := new(ruleRunner)
	r.questions = newQueue(&c.busy, maxQuestions, r.answer)
	return r
}

// ask queues a question, and returns a channel that is closed once it has been answered.
func (r *ruleRunner) ask(b *Breaker, q protocol.Question, m Metadata) <-chan struct{} {
	m.Counts = Counts(q.Counts)
	done := make(chan struct{})
	r.questions.push(question{b, q, m, done})
	return done
}

func (r *ruleRunner) wait(done <-chan struct{}) {
	if r.stuck.Load() {
		return
	}
	select {
	case <-done:
	case <-time.After(ruleWait):
		r.stuck.Store(true)
	}
}

func (r *ruleRunner) answer(batch []question, _ int) {
	for _, q := range batch {
		b := q.breaker
		for _, rule := range b.options.tripRules {
			met := false
			if b.client.runUserCode("trip rule", func() { met = rule.met(q.metadata) }); met {
				now := b.enter()
				b.machine.RuleMet(now, q.Question, rule.name)
				b.leave(now)
				break
			}
		}
		r.stuck.Store(false)
		close(q.done)
	}
}
