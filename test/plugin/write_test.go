package plugin_test

import (
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

var (
	noLock  = v1alpha1.Lock{}
	redLock = v1alpha1.Lock{Color: v1alpha1.ColorRed}
)

func testLockAndUnlock(t *testing.T, in *install) {
	in.ready(t, "lock", "payments", "{}")
	pod := in.attach(t, "lock", "node-a")

	in.succeeds(t, "lock payments -n lock --color red --dry-run").prints(`would be locked Red with no end \(dry run\)`)
	in.wantLock(t, "lock", "payments", noLock)

	in.succeeds(t, "lock payments -n lock --color rED --until 2099-03-01T05:00:00+01:00 --reason", "provider outage").
		complains().prints(`\Alock/payments is locked Red until 2099-03-01T04:00:00Z\n\z`)
	lab.Must(t, kubelab.HasColor(v1alpha1.ColorRed)(in.get(t, "lock", "payments"))) // with no wait of our own
	lab.Eventually(t, pod.Rejects)
	in.succeeds(t, "explain payments -n lock").prints(`locked Red: "provider outage"`, "set through signalbox-plugin", "unlock payments -n lock")

	in.succeeds(t, "lock payments -n lock --color GREEN").complains(`was locked Red until 2099-03-01T04:00:00Z \(provider outage\)`)
	in.wantLock(t, "lock", "payments", v1alpha1.Lock{Color: v1alpha1.ColorGreen})

	in.succeeds(t, "unlock payments -n lock").complains().prints(`\Alock/payments is unlocked, and Green\n\z`)
	in.wantLock(t, "lock", "payments", noLock)
	lab.Eventually(t, lab.All(breaker.Green, pod))
	in.succeeds(t, "unlock payments -n lock").prints("was not locked")
}

func testSelection(t *testing.T, in *install) {
	in.ready(t, "east", "cards", "{}", "provider=acme")
	in.ready(t, "east", "mail", "{}")
	in.ready(t, "west", "cards", "{}", "provider=acme")

	in.fails(t, "lock cards typo -n east --color red").complains(`no breaker "typo"`)
	in.fails(t, "lock -l provider=nobody -n east --color red").complains("no breakers in namespace east match provider=nobody")
	in.wantLock(t, "east", "cards", noLock)

	in.succeeds(t, "lock -A -l provider=acme --color red").prints(`\Aeast/cards is locked Red.*no clients.*\nwest/cards is locked Red.*\n\z`)
	in.wantLock(t, "east", "mail", noLock)
	in.succeeds(t, "unlock --all -n east").prints(`\Aeast/mail was not locked\neast/cards is unlocked, and Green\n\z`)
	in.wantLock(t, "east", "cards", noLock)
	in.wantLock(t, "west", "cards", redLock)
	in.succeeds(t, "unlock --all -n east").prints(`\A2 breakers were not locked\n\z`)
	in.succeeds(t, "reset --all -n east").prints(`\Aeast/cards is reset, and Green\neast/mail is reset, and Green\n\z`)
}

var asFlux = []string{"--server-side", "--field-manager", "kustomize-controller", "--force-conflicts"}

func testLockSurvivesGit(t *testing.T, in *install) {
	in.namespace(t, "git")
	in.Apply(t, kubelab.Manifest("git", "payments", "{window: 30s}"), asFlux...)
	in.succeeds(t, "lock payments -n git --color red --reason incident").complains()

	for _, sync := range []struct {
		spec string
		args []string
	}{
		{"{window: 30s}", asFlux[:3]},
		{"{window: 40s}", asFlux},
		{"{}", asFlux},
		{"{window: 50s}", nil}, // client-side, as Argo CD does by default
	} {
		in.Apply(t, kubelab.Manifest("git", "payments", sync.spec), sync.args...)
		in.wantLock(t, "git", "payments", v1alpha1.Lock{Color: v1alpha1.ColorRed, Reason: "incident"})
	}
	var owners []string
	for _, entry := range in.Await(t, "git", "payments", kubelab.HasColor(v1alpha1.ColorRed)).ManagedFields {
		fields, err := entry.FieldsV1.MarshalJSON()
		lab.Must(t, err)
		if entry.Subresource == "" && strings.Contains(string(fields), `"f:emergencyLock"`) {
			owners = append(owners, entry.Manager)
		}
	}
	lab.Must(t, lab.Equal("the lock's managers", strings.Join(owners, ","), "signalbox-plugin"))
}

func testLockThatGitOwns(t *testing.T, in *install) {
	in.namespace(t, "owned")
	locked := kubelab.Manifest("owned", "payments", `{lock: {color: Red, reason: maintenance, until: "2099-01-01T00:00:00Z"}}`)
	in.Apply(t, locked, asFlux...)
	in.Await(t, "owned", "payments", kubelab.HasColor(v1alpha1.ColorRed))
	in.succeeds(t, "explain payments -n owned").prints("a manifest that Flux applies", "take spec.lock out of the manifest")

	in.succeeds(t, "unlock payments -n owned").prints("is unlocked").complains("manifest that Flux applies, and the next sync may put it back")
	in.Apply(t, locked, asFlux...)
	in.Await(t, "owned", "payments", kubelab.HasColor(v1alpha1.ColorRed))

	in.succeeds(t, "lock payments -n owned --color red --reason incident").complains("Yours wins, and that one applies again after it")
	in.succeeds(t, "explain payments -n owned").prints("set through signalbox-plugin", "wins over spec.lock", "unlock payments -n owned")
	in.Apply(t, kubelab.Manifest("owned", "payments", "{}"), asFlux...)
	in.wantLock(t, "owned", "payments", v1alpha1.Lock{Color: v1alpha1.ColorRed, Reason: "incident"})
}

func testReset(t *testing.T, in *install) {
	pod := in.tripped(t, "reset")
	in.succeeds(t, "reset payments -n reset").complains().prints(`\Areset/payments is reset, and Green\n\z`)
	lab.Must(t, kubelab.HasColor(v1alpha1.ColorGreen)(in.get(t, "reset", "payments")))
	lab.Eventually(t, lab.All(breaker.Green, pod))
	in.succeeds(t, "explain payments -n reset").prints("It was reset after its last trip")

	pod.Fail(5)
	in.Await(t, "reset", "payments", kubelab.HasColor(v1alpha1.ColorRed))
	in.succeeds(t, "lock payments -n reset --color red")
	in.succeeds(t, "reset payments -n reset").prints("is reset, but still locked Red")
	in.succeeds(t, "unlock payments -n reset").prints("is unlocked, and Green")
}

func testPermissions(t *testing.T, in *install) {
	in.ready(t, "team", "payments", "{}")
	in.Apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: team}
rules: [{apiGroups: [signalbox.dev], resources: [circuitbreakers], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: team}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: User, name: ada}]
`)
	lab.Eventually(t, func() error {
		_, err := in.TryKubectl("", "get", "cb", "-n", "team", "--as", "ada")
		return err
	})
	in.succeeds(t, "status -n team --as ada").complains().prints(`^payments +Green`)
	in.fails(t, "status -n team --as ada --watch").complains(`"ada" cannot watch`)
	in.fails(t, "lock payments -n team --as ada --color red").complains(`team/payments: .*"ada" cannot patch`)
	in.succeeds(t, "doctor -n team --as ada").prints(`^warn +Operator +It could not be looked for`,
		`^warn +Access +You may not watch or patch circuitbreakers in namespace team`, `^warn +Clients +No workload is attached to 1 breaker \(team/payments\)`)
	in.fails(t, "doctor --as ada").prints(`^FAIL +Breakers +They cannot be listed.* in the namespace "default"`)
}
