package plugin_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// anyNode trips a key on five failures in one pod.
const anyNode = "minimumNodes: 1, recovery: {coolOff: 10m}, trip: {consecutiveFailures: 5}"

func (in *install) awaitFailingKeys(t *testing.T, namespace string, total int32) *v1alpha1.CircuitBreaker {
	t.Helper()
	return in.Await(t, namespace, "payments", func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("failingKeysTotal", cb.Status.FailingKeysTotal, total)
	})
}

func testOneKey(t *testing.T, in *install) {
	in.ready(t, "key", "payments", "{"+anyNode+"}")
	pod := in.attach(t, "key", "node-a")
	dead, sound := pod.On("dead:8443"), pod.On("sound")
	dead.Fail(5)
	in.awaitFailingKeys(t, "key", 1)
	in.succeeds(t, "status -n key").prints(`^payments +Green .* 1 key failing$`)
	in.succeeds(t, "explain payments -n key").prints(`^Keys +1 key failing: dead:8443\.`, "except those of the failing keys")
	in.succeeds(t, "explain payments -n key --key dead:8443").prints(`\Akey/payments is Red for the key dead:8443\.`,
		`^Why +It tripped at .* by rule ConsecutiveFailures`, `reset payments -n key --key=dead:8443$`)
	in.succeeds(t, "explain payments -n key --key sound").prints("is Green for the key sound")
	in.try(t, strings.Fields("__complete signalbox reset payments -n key --key de")...).prints(`\Adead:8443\n:4\n\z`)

	in.succeeds(t, "lock payments -n key --key sound --color red --reason abuse").complains().prints("is locked Red with no end for the key sound")
	lab.Eventually(t, sound.Rejects)
	pod.Succeed(1)
	in.awaitFailingKeys(t, "key", 2)
	in.succeeds(t, "explain payments -n key --key sound").prints("It is locked Red with no end: abuse")

	// The breaker's lock wins, and neither its arrival nor its end disturbs the key's.
	in.succeeds(t, "lock payments -n key --color green")
	lab.Eventually(t, lab.All(breaker.Green, dead, sound))
	in.succeeds(t, "explain payments -n key --key sound").prints("is Green for the key", "covers every key")
	in.succeeds(t, "unlock payments -n key")
	lab.Eventually(t, func() error { return errors.Join(dead.Rejects(), sound.Rejects()) })

	in.succeeds(t, "reset payments -n key --key dead:8443").complains().prints("is reset for the key dead:8443$")
	in.succeeds(t, "unlock payments -n key --key sound").complains().prints("is unlocked for the key sound$")
	in.succeeds(t, "unlock payments -n key --key sound").prints("was not locked for the key sound")
	lab.Eventually(t, lab.All(breaker.Green, dead, sound))
	in.awaitFailingKeys(t, "key", 0)
	lab.Eventually(t, func() error {
		return matches(in.Kubectl(t, "events", "-n", "key"), "KeysFailing .* among them: dead:8443", "Key sound is locked Red", "KeyReset ", "Key sound is unlocked", "NoKeyFailing")
	})
	in.fails(t, "lock payments -n key --color red --key", "").complains("it is empty")
}

func testAnyKey(t *testing.T, in *install) {
	in.ready(t, "any-key", "payments", "{"+anyNode+"}")
	pod, long := in.attach(t, "any-key", "node-a"), strings.Repeat("long", 250)
	keys := map[string]string{"": `""`, "a\x1b[2J\x00\xff\n": `"a\x1b[2J\x00\xff\n"`, `-x'; $(y) "ü" ~/{}`: `-x'; $(y) "ü" ~/{}`, long: long}
	for key := range keys {
		pod.On(key).Fail(5)
	}
	listed := fmt.Sprint(in.awaitFailingKeys(t, "any-key", int32(len(keys))).Status.FailingKeys)
	in.fails(t, "reset payments -n any-key", "--key="+v1alpha1.KeyInStatus(long)).complains("give the whole of it")
	for key, written := range keys {
		output := listed + in.succeeds(t, "explain payments -n any-key", "--key="+written).prints("is Red for the key").stdout +
			in.succeeds(t, "reset payments -n any-key", "--key="+written).stdout
		lab.Eventually(t, lab.All(breaker.Green, pod.On(key)))
		output += in.succeeds(t, "lock payments -n any-key --color red", "--key="+written).stdout
		lab.Eventually(t, pod.On(key).Rejects)
		if strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("a control character got out: %q", output)
		}
	}
	pod.On("another").Succeed(1)
}

func testKeysInGit(t *testing.T, in *install) {
	for namespace, flags := range map[string][]string{"keys-client-side": nil, "keys-server-side": {"--server-side"}} {
		in.namespace(t, namespace)
		apply := func(spec string) {
			t.Helper()
			in.Apply(t, kubelab.Manifest(namespace, "payments", spec), flags...)
			in.Await(t, namespace, "payments", kubelab.HasColor(v1alpha1.ColorGreen))
		}
		apply("{perKey: {locks: [{key: a, color: Red}]}}")
		pod := in.attach(t, namespace, "node-a")
		a, b := pod.On("a"), pod.On("b")
		lab.Must(t, a.Rejects())

		in.succeeds(t, "lock payments --key a --color green -n "+namespace).complains("Yours wins")
		in.succeeds(t, "lock payments --key b --color red -n "+namespace).complains()
		apply("{perKey: {locks: [{key: a, color: Red, reason: edited}]}}")
		lab.Eventually(t, func() error { return errors.Join(lab.All(breaker.Green, a)(), b.Rejects()) })
		in.succeeds(t, "unlock payments --key a -n "+namespace).complains().prints("spec.perKey.locks has it locked Red")
		lab.Eventually(t, a.Rejects)
		in.succeeds(t, "unlock payments --key a -n "+namespace).complains("the next sync may put it back")
		lab.Eventually(t, lab.All(breaker.Green, a))

		apply("{window: 30s}")
		in.awaitFailingKeys(t, namespace, 1)
		lab.Must(t, b.Rejects())
	}
}

func testManyKeys(t *testing.T, in *install) {
	in.ready(t, "many-keys", "payments", "{"+anyNode+"}")
	pod := in.attach(t, "many-keys", "node-a")
	for i := range 30 {
		pod.On(fmt.Sprint("host-", i)).Fail(5)
	}
	listed := fmt.Sprint(in.awaitFailingKeys(t, "many-keys", 30).Status.FailingKeys)
	unlisted := 0
	for strings.Contains(listed, fmt.Sprint("{host-", unlisted, " ")) {
		unlisted++
	}
	in.succeeds(t, fmt.Sprint("explain payments -n many-keys --key host-", unlisted)).prints("is Red for the key", "It tripped at")
	in.succeeds(t, "explain payments -n many-keys --key sound").prints("is Green for the key")

	var people sync.WaitGroup
	for i := range 3 { // none undoes another's
		people.Go(func() {
			in.try(t, strings.Fields(fmt.Sprint("signalbox lock payments -n many-keys --color green --key host-", i))...)
		})
	}
	people.Wait()
	in.awaitFailingKeys(t, "many-keys", 27)
	in.succeeds(t, "reset payments -n many-keys")
	lab.Must(t, lab.Equal("the failing keys after a reset", in.get(t, "many-keys", "payments").Status.FailingKeysTotal, 0))
}

func testKeysInOnePod(t *testing.T, in *install) {
	in.ready(t, "own-keys", "payments", "{recovery: {coolOff: 10m}, trip: {consecutiveFailures: 5}}")
	bad := in.attach(t, "own-keys", "node-a", breaker.WithWorkload("sender")).On("host")
	in.attach(t, "own-keys", "node-b", breaker.WithWorkload("other")).On("host").Succeed(1)
	bad.Fail(5)
	var calling sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer calling.Wait()
	defer stop()
	calling.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) { bad.Try(nil) }, 50*time.Millisecond)
	})
	in.awaitFailingKeys(t, "own-keys", 1)
	lab.Must(t, matches(in.Kubectl(t, "get", "cb", "-n", "own-keys"), `payments +Green +100 +Enforce +1 +2 `))
	lab.Must(t, matches(in.Kubectl(t, "get", "cb", "-n", "own-keys", "-o", "yaml"), "reason: KeysFailingInPods", "isolated: true"))
	in.succeeds(t, "status -n own-keys").prints(`^payments +Green .* 1 key failing$`)
	in.succeeds(t, "explain payments -n own-keys").prints(`^Keys +1 key failing: host\.`, "Pods of default/sender reject", `sender \(1 rejecting`)
	in.succeeds(t, "explain payments -n own-keys --key host").prints("is Red for the key host in some pods", "default/sender", "ConsecutiveFailures")

	in.succeeds(t, "reset payments -n own-keys --key host")
	lab.Must(t, lab.Equal("the failing keys after a reset", in.get(t, "own-keys", "payments").Status.FailingKeysTotal, 0))
	lab.Eventually(t, lab.All(breaker.Green, bad))
}
