package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// keyFlag is --key. It holds the key itself, not the way it was written, and nil if it was not given.
type keyFlag struct{ key *string }

func (f *keyFlag) String() string { return "" }
func (f *keyFlag) Type() string   { return "string" }

func (f *keyFlag) Set(written string) error {
	key := text.UnquoteKey(written)
	switch {
	case f.key != nil:
		return errors.New("give it only once")
	case written == "": // as from a script's unset variable
		return errors.New(`it is empty; for the empty key write --key '""'`)
	case len(key) > circuit.MaxKeyLength || utf8.RuneCountInString(text.QuoteKey(key)) > circuit.MaxKeyLength:
		return fmt.Errorf("a key may have %d bytes, and as many characters if it needs quotes", circuit.MaxKeyLength)
	}
	f.key = &key
	return nil
}

func (a *app) addKeyFlag(cmd *cobra.Command, f *keyFlag) {
	cmd.Flags().Var(f, "key", "Only this key of the breaker, such as a host, written as status shows it")
	completeFlag(cmd, "key", func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return offer(a.lookUp(cmd.Context(), func(ctx context.Context, c *cluster) []cobra.Completion {
			if len(args) == 0 {
				return nil
			}
			b, err := c.get(ctx, c.namespace, args[0])
			if err != nil {
				return nil
			}
			return b.PlainKeys()
		}), prefix)
	})
}

// refuseCut keeps a key that was copied from status, cut short, from being taken for another.
func refuseCut(b report.Breaker, key string) error {
	if len(key) > v1alpha1.MaxKeyInStatus && slices.ContainsFunc(b.Status.FailingKeys, func(k v1alpha1.FailingKey) bool { return k.Key == key }) {
		return errors.New("status shows only the start of that key; give the whole of it")
	}
	return nil
}

// keyLocksPatch replaces lists of locks. An empty list is written as null, which removes it.
type keyLocksPatch struct {
	Emergency []v1alpha1.KeyLock `json:"emergencyKeyLocks"`
	PerKey    *perKeyPatch       `json:"perKey,omitempty"`
}

type perKeyPatch struct {
	Locks []v1alpha1.KeyLock `json:"locks"`
}

// conflictBackoff is enough for dozens of people, or a script, locking keys of one breaker at once.
var conflictBackoff = wait.Backoff{Steps: 30, Duration: 10 * time.Millisecond, Factor: 1.15, Jitter: 2}

// editKeyLocks writes the lists that edit makes of a breaker's. A merge patch replaces a
// whole list, so it names the version that it was made from, and is made again on a conflict.
func (w writer) editKeyLocks(ctx context.Context, b report.Breaker, edit func(report.Breaker) (keyLocksPatch, error)) (written *v1alpha1.CircuitBreaker, err error) {
	err = retry.RetryOnConflict(conflictBackoff, func() error {
		latest, err := w.cluster.get(ctx, b.Namespace, b.Name)
		if err != nil {
			return err
		}
		spec, err := edit(latest)
		if err == nil {
			written, err = merge(ctx, w, b, patch[keyLocksPatch]{metav1.ObjectMeta{ResourceVersion: latest.ResourceVersion}, spec})
		}
		return err
	})
	return written, err
}

// without returns the locks but a key's, and those that drop picks.
func without(locks []v1alpha1.KeyLock, key string, drop func(*v1alpha1.Lock) bool) (rest []v1alpha1.KeyLock) {
	for _, l := range locks {
		if text.UnquoteKey(l.Key) != key && (drop == nil || !drop(&l.Lock)) {
			rest = append(rest, l)
		}
	}
	return rest
}

// lockingKey is the verb lock, with --key.
type lockingKey struct {
	key  string
	lock v1alpha1.Lock
}

func (lockingKey) needed(report.Breaker) bool { return true }

func (l lockingKey) asked() string { return report.DescribeLock(&l.lock) + report.ForKey(l.key) }

func (l lockingKey) write(ctx context.Context, w writer, b report.Breaker) (*v1alpha1.CircuitBreaker, error) {
	return w.editKeyLocks(ctx, b, func(b report.Breaker) (keyLocksPatch, error) {
		others := without(b.Spec.EmergencyKeyLocks, l.key, b.Ended)
		if len(others) >= v1alpha1.MaxEmergencyKeyLocks {
			return keyLocksPatch{}, fmt.Errorf("%d of its keys have an emergency lock, which is the most; unlock some, or move them to spec.perKey.locks", len(others))
		}
		return keyLocksPatch{Emergency: append(others, v1alpha1.KeyLock{Key: text.QuoteKey(l.key), Lock: l.lock})}, refuseCut(b, l.key)
	})
}

func (l lockingKey) caution(b report.Breaker) string {
	switch emergency, applied := b.KeyLocks(l.key); {
	case b.Status.Lock != nil:
		return "the breaker is " + report.DescribeLock(b.Status.Lock) + ", and that wins over a key's lock."
	case emergency != nil && *emergency != l.lock:
		return "the key was " + report.DescribeLock(emergency) + ". Your lock replaces that one."
	case applied != nil:
		return "spec.perKey.locks has the key " + report.DescribeLock(applied) + ". Yours wins, and that one applies again after it."
	}
	return ""
}

func (l lockingKey) outcome(b report.Breaker) (string, error) {
	if saved := v1alpha1.FindKeyLock(b.Spec.EmergencyKeyLocks, l.key); saved == nil || *saved != l.lock {
		return "", errLockChanged
	}
	return "is " + l.asked() + unattached(b), nil
}

// unlockingKey is the verb unlock, with --key.
type unlockingKey string

func (u unlockingKey) needed(b report.Breaker) bool {
	return v1alpha1.FindKeyLock(slices.Concat(b.Spec.PerKey.Locks, b.Spec.EmergencyKeyLocks), string(u)) != nil
}

func (u unlockingKey) asked() string { return "unlocked" + report.ForKey(string(u)) }

// keepsApplied reports whether only the emergency lock goes, as it lies on top of a manifest's.
func (u unlockingKey) keepsApplied(b report.Breaker) bool {
	emergency, _ := b.KeyLocks(string(u))
	return emergency != nil && b.KeyLockApplier() != ""
}

func (u unlockingKey) write(ctx context.Context, w writer, b report.Breaker) (*v1alpha1.CircuitBreaker, error) {
	keepsApplied := u.keepsApplied(b)
	return w.editKeyLocks(ctx, b, func(b report.Breaker) (keyLocksPatch, error) {
		p := keyLocksPatch{Emergency: without(b.Spec.EmergencyKeyLocks, string(u), nil)}
		if !keepsApplied && v1alpha1.FindKeyLock(b.Spec.PerKey.Locks, string(u)) != nil {
			p.PerKey = &perKeyPatch{without(b.Spec.PerKey.Locks, string(u), nil)}
		}
		return p, nil
	})
}

func (u unlockingKey) caution(b report.Breaker) string {
	if _, applied := b.KeyLocks(string(u)); applied != nil && b.KeyLockApplier() != "" && !u.keepsApplied(b) {
		return fmt.Sprintf("the key's lock comes from a manifest that %s applies, and the next sync may put it back. "+
			"Remove it from spec.perKey.locks in Git, or suspend the sync.", b.KeyLockApplier())
	}
	return ""
}

func (u unlockingKey) outcome(b report.Breaker) (string, error) {
	switch emergency, applied := b.KeyLocks(string(u)); {
	case emergency != nil:
		return "", errLockChanged
	case applied != nil:
		return fmt.Sprintf("has no emergency lock%s, but spec.perKey.locks has it %s", report.ForKey(string(u)), report.DescribeLock(applied)), nil
	}
	return "is " + u.asked() + stillLocked(b, string(u)), nil
}

// stillLocked tells of the lock that holds a key, if any.
func stillLocked(b report.Breaker, key string) string {
	if lock := b.LockOver(key); lock != nil {
		return ", but still " + report.DescribeLock(lock)
	}
	return ""
}

// resettingKey is the verb reset, with --key.
type resettingKey struct{ key, id string }

func (resettingKey) needed(report.Breaker) bool { return true }

func (r resettingKey) asked() string { return "reset" + report.ForKey(r.key) }

func (r resettingKey) request() string { return r.id + " " + text.QuoteKey(r.key) }

func (r resettingKey) write(ctx context.Context, w writer, b report.Breaker) (*v1alpha1.CircuitBreaker, error) {
	if err := refuseCut(b, r.key); err != nil {
		return nil, err
	}
	return w.annotate(ctx, b, v1alpha1.ResetKeyAnnotation, r.request())
}

func (r resettingKey) caution(b report.Breaker) string {
	if waiting := b.Annotations[v1alpha1.ResetKeyAnnotation]; waiting != "" && waiting != b.Status.LastHandledKeyReset && v1alpha1.KeyToReset(waiting) != r.key {
		return "a reset" + report.ForKey(v1alpha1.KeyToReset(waiting)) + " was still waiting, and yours replaces it. Ask for it again."
	}
	return ""
}

func (r resettingKey) outcome(b report.Breaker) (string, error) {
	switch {
	case b.Status.LastHandledKeyReset == r.request():
		return "is " + r.asked() + stillLocked(b, r.key), nil
	case b.Annotations[v1alpha1.ResetKeyAnnotation] != r.request():
		return "", errors.New("someone asked for another key's reset before the operator confirmed; try again")
	}
	return "", nil
}

// showingKey asks the operator to describe a key that status does not list.
type showingKey string

func (s showingKey) needed(b report.Breaker) bool { return !b.KnowsKey(string(s)) }

func (showingKey) asked() string                 { return "shown" }
func (showingKey) caution(report.Breaker) string { return "" }

func (s showingKey) write(ctx context.Context, w writer, b report.Breaker) (*v1alpha1.CircuitBreaker, error) {
	return w.annotate(ctx, b, v1alpha1.ShowKeyAnnotation, text.QuoteKey(string(s)))
}

func (s showingKey) outcome(b report.Breaker) (string, error) {
	if s.needed(b) {
		return "", nil
	}
	return s.asked(), nil
}

// explainKey says what it can even if the operator cannot be asked.
func (a *app) explainKey(ctx context.Context, c *cluster, s *selection, b report.Breaker, key, noLeader string) error {
	if err := refuseCut(b, key); err != nil {
		return err
	}
	var askErr error
	if v := showingKey(key); v.needed(b) && b.Color() != v1alpha1.ColorUnknown {
		changes, _ := carryOut(ctx, c, &changeOptions{selection: *s, wait: true, timeout: defaultTimeout}, v, []report.Breaker{b})
		b, askErr = changes[0].Breaker, changes[0].err
	}
	a.out.print(b.ExplainKey(a.out.style(), key, noLeader))
	if askErr != nil {
		return fmt.Errorf("asking the operator about the key: %w", askErr)
	}
	return nil
}
