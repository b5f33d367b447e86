package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

func badManifestsAreRefused(t *testing.T, s *site) {
	const duration = "such as 30s or 1m30s"
	cases := []struct{ spec, field, form string }{
		{"{trip: {failureRate: {minimumCalls: -5}}}", "spec.trip.failureRate.minimumCalls", "greater than or equal to 1"},
		{"{trip: {failureRate: {percent: 150}}}", "spec.trip.failureRate.percent", "from 1 to 100"},
		{"{trip: {failureRate: {percent: 50%}}}", "spec.trip.failureRate.percent", "with no % sign or quotes, such as 50"},
		{"{trip: {failureRate: {percent: 0.5}}}", "spec.trip.failureRate.percent", "integer"},
		{"{trip: {consecutiveFailures: 0}}", "spec.trip.consecutiveFailures", "greater than or equal to 1"},
		{`{trip: {consecutiveFailures: "3"}}`, "spec.trip.consecutiveFailures", "integer"},
		{"{trip: {slowCallRate: {percent: 80}}}", "spec.trip.slowCallRate.slowerThan", "Required"},
		{"{recovery: {coolOff: 0s}}", "spec.recovery.coolOff", "from 100ms to 24h"},
		{"{recovery: {coolOff: abc}}", "spec.recovery.coolOff", duration},
		{"{recovery: {coolOff: 1d}}", "spec.recovery.coolOff", "a day is 24h"},
		{"{recovery: {coolOff: 9999999h}}", "spec.recovery.coolOff", duration},
		{"{recovery: {coolOff: 30 s}}", "spec.recovery.coolOff", duration},
		{"{recovery: {coolOff: 60}}", "spec.recovery.coolOff", duration},
		{`{window: "60"}`, "spec.window", duration},
		{"{recovery: {coolOff: 1m, maxCoolOff: 30s}}", "spec.recovery.maxCoolOff", "at least coolOff"},
		{"{recovery: {rampUp: 30}}", "spec.recovery.rampUp", duration},
		{"{trip: {for: 2s}}", "spec.trip.for", "applies to listed rules"},
		{"{lock: {color: red}}", "spec.lock.color", `"Red", "Green"`},
		{"{lock: {color: Yellow}}", "spec.lock.color", `"Red", "Green"`},
		{"{lock: {color: Red, until: 2030-03-01 04:00}}", "spec.lock.until", "such as 2027-03-01T04:00:00Z"},
		{"{lock: {color: Red, until: 2030-02-31T04:00:00Z}}", "spec.lock.until", "such as 2027-03-01T04:00:00Z"},
		{"{emergencyLock: {color: Red, until: 2030-03-01T24:00:00Z}}", "spec.emergencyLock.until", "such as 2027-03-01T04:00:00Z"},
		{"{allowedNamespaces: ['*']}", "spec.allowedNamespaces[0]", "should match"},
		{"{failOn: {httpStatus: [200]}}", "spec.failOn.httpStatus[0]", "from 300 to 599, or 3xx, 4xx or 5xx"},
		{"{failOn: {httpStatus: [429, 5XX]}}", "spec.failOn.httpStatus[1]", "3xx|4xx|5xx"},
		{"{failOn: {httpStatus: []}}", "spec.failOn.httpStatus", "at least 1"},
		{"{failOn: {grpcCodes: [UNAVAILABLE]}}", "spec.failOn.grpcCodes[0]", `"Unavailable"`},
		{"{mode: observe}", "spec.mode", `"Enforce", "Observe"`},
		{"{recovery: {cooloff: 30s}}", "spec.recovery.cooloff", "unknown field"},
	}
	for _, c := range cases {
		output, err := s.TryKubectl(kubelab.Manifest("default", "bad", c.spec), "apply", "-f", "-")
		if err == nil {
			t.Fatalf("%s was accepted", c.spec)
		}
		if err := holds(output, c.field, c.form); err != nil {
			t.Errorf("%s: %v", c.spec, err)
		}
		if strings.Contains(output, `Invalid value: ""`) || strings.Contains(c.spec, "%") && strings.Contains(output, "Invalid value") {
			t.Errorf("%s is refused for a value that it does not hold: %s", c.spec, output)
		}
	}
}

func manifestsWorkAsPeopleWriteThem(t *testing.T, s *site) {
	const clean = "apiVersion: signalbox.dev/v1alpha1\nkind: CircuitBreaker\nmetadata:\n  name: NAME\nspec:\n" +
		"  window: 90s\n  trip:\n    failureRate:\n      percent: 50\n  lock:\n    color: Red\n    until: \"2030-03-01T04:00:00Z\"\n"
	namespace := s.create(t, "{}").namespace
	resolved := func(name, manifest string) string {
		s.Apply(t, strings.ReplaceAll(manifest, "NAME", name), "--namespace", namespace)
		spec, err := s.Await(t, namespace, name, kubelab.HasColor(red)).Spec.Resolve()
		lab.Must(t, err)
		return fmt.Sprint(spec.Config, spec.Lock.Until.UTC())
	}
	wanted := resolved("clean", clean)
	resolved("an-hour", clean+"  recovery: {coolOff: 3600000ms}\n")
	for name, manifest := range map[string]string{
		"crlf":          strings.ReplaceAll(clean, "\n", "\r\n"),
		"bom":           "\ufeff" + clean,
		"documents":     "---\n# payments\n---\n" + strings.Replace(clean, "NAME", "other", 1) + "---\n" + clean + "---\n",
		"compound":      strings.Replace(clean, "90s", "1m30s", 1),
		"fraction":      strings.Replace(clean, "90s", "1.5m", 1),
		"unquoted-time": strings.ReplaceAll(clean, `"`, ""),
		"zone":          strings.Replace(clean, "04:00:00Z", "06:00:00+02:00", 1),
		"milliseconds":  strings.Replace(clean, "90s", "0090000ms", 1),
		"date-rfc-3339": strings.Replace(clean, `"2030-03-01T04:00:00Z"`, "2030-03-01 04:00:00+00:00", 1),
		"date-z":        strings.Replace(clean, "04:00:00Z", "04:00:00+0000", 1),
		"date-spaced":   strings.Replace(clean, "T04:00:00Z", " 09:30:00 +0530", 1),
		"date-minutes":  strings.Replace(clean, "04:00:00Z", "01:00-03", 1),
		"date-ns":       strings.Replace(clean, "04:00:00Z", "04:00:00,000000000+00:00", 1),
		"date-utc":      strings.Replace(clean, "T04:00:00Z", " 04:00:00 UTC", 1),
		"empty-rule":    strings.Replace(clean, "\n      percent: 50", " {}", 1),
		"empty-section": clean + "  recovery:\n",
	} {
		if got := resolved(name, manifest); got != wanted {
			t.Errorf("%s gives %s, want %s", name, got, wanted)
		}
	}
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func everyDocumentedManifestApplies(t *testing.T, s *site) {
	s.Kubectl(t, "create", "namespace", "shop")
	s.Kubectl(t, "apply", "--dry-run=server", "-f", lab.Path("config", "samples"))
	pages, err := filepath.Glob(lab.Path("docs", "*.md"))
	lab.Must(t, err)
	found := 0
	for _, page := range append(pages, lab.Path("README.md")) {
		content, err := os.ReadFile(page)
		lab.Must(t, err)
		for _, block := range yamlBlock.FindAllStringSubmatch(string(content), -1) {
			if strings.HasPrefix(block[1], "apiVersion: "+v1alpha1.GroupVersion.String()) {
				s.Apply(t, block[1], "--dry-run=server")
				found++
			}
		}
	}
	want(t, "having found manifests", found > 0, true)
	lab.Must(t, holds(s.Kubectl(t, "explain", "cb.spec.recovery.coolOff"), "how long Red lasts"))
}
