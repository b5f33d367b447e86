package install

import (
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

func render(t *testing.T, args ...string) map[string]*unstructured.Unstructured {
	t.Helper()
	manifests, err := template(t, append(args, "--namespace", "signalbox-system")...)
	lab.Must(t, err)
	return objects(t, manifests)
}

func kustomize(t *testing.T, folder string) map[string]*unstructured.Unstructured {
	t.Helper()
	return objects(t, run(t, nil, lab.Tool(t, "kustomize"), "build", lab.Path("config", folder)))
}

func TestTheKustomizeBaseAgreesWithTheChart(t *testing.T) {
	t.Parallel()
	base := kustomize(t, "default")
	maps.Copy(base, kustomize(t, "prometheus"))
	delete(base, "Namespace/signalbox-system")
	release := render(t, "--set", "redis.passwordSecret.name=signalbox-redis,metrics.serviceMonitor.enabled=true,metrics.prometheusRule.enabled=true")
	if got, want := slices.Sorted(maps.Keys(base)), slices.Sorted(maps.Keys(release)); !slices.Equal(got, want) {
		t.Fatalf("the base has %v, and the chart %v", got, want)
	}
	// Each keeps the CRD in its own tools' words.
	const crd = "CustomResourceDefinition/circuitbreakers.signalbox.dev"
	unstructured.RemoveNestedField(base[crd].Object, "metadata", "annotations", "kustomize.toolkit.fluxcd.io/prune")
	unstructured.RemoveNestedField(release[crd].Object, "metadata", "annotations", "helm.sh/resource-policy")
	for name := range base {
		if !reflect.DeepEqual(base[name], release[name]) {
			t.Errorf("%s differs; run \"make generate\"", name)
		}
	}
}

func (s *site) testKustomizeBase(t *testing.T) {
	s.Kubectl(t, "apply", "--server-side", "-f", lab.Path("config", "default", "namespace.yaml"))
	// The namespace's level gives a warning of a Deployment whose pods it would refuse.
	s.Kubectl(t, "apply", "--server-side", "--dry-run=server", "--warnings-as-errors", "-k", lab.Path("config", "default"))
}

func TestTheChartRendersTheSameEveryTime(t *testing.T) {
	t.Parallel()
	lab.Must(t, lab.Equal("two renders being the same", reflect.DeepEqual(render(t), render(t)), true))
}

func TestATagMayBeANumber(t *testing.T) {
	t.Parallel()
	file := writeFile(t, filepath.Join(t.TempDir(), "values.yaml"), "image: {tag: 1234567}")
	for _, args := range [][]string{{"--set", "image.tag=1234567"}, {"--values", file}} {
		manifests, err := template(t, args...)
		lab.Must(t, errors.Join(err, lab.Equal("the tag being kept by "+args[0], strings.Contains(manifests, `"signalbox:1234567"`), true)))
	}
}

func TestARedisOfOnesOwnGivesTheOperatorNoSecrets(t *testing.T) {
	t.Parallel()
	manifests, err := template(t, "--set", "redis.url=redis://host")
	lab.Must(t, errors.Join(err, lab.Equal("a word of Secrets or users", strings.Contains(manifests, "secrets") || strings.Contains(manifests, "--manage-users"), false)))
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for set, words := range map[string]string{
		"replica=3":                                           "replica",
		"logLevel=loud":                                       "logLevel",
		"redis.keyPrefix=a b":                                 "keyPrefix",
		"bundledRedis.maxMemory=128Mi":                        "maxMemory",
		"redis.url=host:6379":                                 "redis.url must look like",
		"redis.url=redis://:hunter2@host":                     "redis.url holds a password",
		"redis.url=redis://host?password=hunter2":             "redis.url holds a password",
		"redis.url=redis://h,redis.urlSecret.name=s":          "not both",
		"redis.caSecret.name=ca":                              "redis.caSecret needs",
		"redis.clientCertSecret=tls":                          "redis.clientCertSecret needs",
		"redis.url=redis+sentinel://h,redis.manageUsers=true": "does not work with Sentinel",
		"metrics.certSecret=tls,metrics.secure=false":         "metrics.certSecret needs",
		"metrics.prometheusRule.disabled={SignalboxX}":        "no alert is called SignalboxX",
	} {
		_, err := template(t, "--set", "metrics.prometheusRule.enabled=true", "--set", set)
		wantError(t, err, words)
		lab.Must(t, lab.Equal("the password in the error", strings.Contains(err.Error(), "hunter2"), false))
	}
}

func TestValuesReachThePods(t *testing.T) {
	t.Parallel()
	release := render(t, "--set", "replicas=1,image.repository=team/signalbox,image.tag=next,imagePullSecrets[0].name=pull,priorityClassName=high",
		"--set", `podLabels.team=sre,podLabels.app\.kubernetes\.io/name=other,podAnnotations.note=hi,nodeSelector.pool=system,tolerations[0].key=system`,
		"--set", "affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight=1",
		"--set", "bundledRedis.runAsUser=null,bundledRedis.nodeSelector.pool=memory,bundledRedis.tolerations[0].key=memory")
	var operator, server appsv1.Deployment
	lab.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(release["Deployment/signalbox"].Object, &operator, true))
	lab.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(release["Deployment/signalbox-redis"].Object, &server, true))
	o, r := operator.Spec.Template, server.Spec.Template
	got := []string{
		o.Spec.Containers[0].Image, o.Spec.ImagePullSecrets[0].Name, o.Spec.PriorityClassName, o.Labels["team"], o.Labels["app.kubernetes.io/name"],
		o.Annotations["note"], o.Spec.NodeSelector["pool"], o.Spec.Tolerations[0].Key, r.Spec.ImagePullSecrets[0].Name, r.Spec.NodeSelector["pool"], r.Spec.Tolerations[0].Key,
	}
	lab.Must(t, errors.Join(
		lab.Equal("the fields", strings.Join(got, " "), "team/signalbox:next pull high sre signalbox hi system system pull memory memory"),
		lab.Equal("an affinity", o.Spec.Affinity != nil, true),
		lab.Equal("Redis's user", r.Spec.SecurityContext.RunAsUser, nil),
		lab.Equal("the budget of one replica", release["PodDisruptionBudget/signalbox"], nil)))
}

func TestAClientCertificateReachesTheOperator(t *testing.T) {
	t.Parallel()
	var operator appsv1.Deployment
	release := render(t, "--set", "redis.url=rediss://host,redis.clientCertSecret=mine")
	lab.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(release["Deployment/signalbox"].Object, &operator))
	pod := operator.Spec.Template.Spec
	mount, args := pod.Containers[0].VolumeMounts[0], strings.Join(pod.Containers[0].Args, " ")
	lab.Must(t, errors.Join(
		lab.Equal("the volume", pod.Volumes[0].Name+" "+pod.Volumes[0].Secret.SecretName, mount.Name+" mine"),
		lab.Equal("the flags being in "+args, strings.Contains(args, "--redis-cert-file="+mount.MountPath+"/tls.crt --redis-key-file="+mount.MountPath+"/tls.key"), true)))
}

func TestMonitoringValues(t *testing.T) {
	t.Parallel()
	release := render(t, "--set", "metrics.dashboard.enabled=true,metrics.serviceMonitor.enabled=true,metrics.certSecret=tls",
		"--set", "metrics.prometheusRule.enabled=true,metrics.prometheusRule.disabled={SignalboxClockSkewed},metrics.prometheusRule.runbookURL=/ops")
	dashboard, _, err := unstructured.NestedString(release["ConfigMap/signalbox-dashboard"].Object, "data", "signalbox.json")
	lab.Must(t, errors.Join(err, lab.Equal("the dashboard being the same", dashboard == readFile(t, lab.Path("config", "grafana", "dashboard.json")), true)))
	for _, c := range []struct {
		object, words string
		present       bool
	}{
		{"PrometheusRule/signalbox", `"runbook_url":"/ops#signalboxredisdown"`, true},
		{"PrometheusRule/signalbox", "SignalboxClockSkewed", false},
		{"ServiceMonitor/signalbox", `"serverName":"signalbox-metrics.signalbox-system.svc"`, true},
		{"ServiceMonitor/signalbox", "insecureSkipVerify", false},
	} {
		document, err := release[c.object].MarshalJSON()
		lab.Must(t, errors.Join(err, lab.Equal(c.words+" being in "+c.object, strings.Contains(string(document), c.words), c.present)))
	}

	plain := render(t, "--set", "metrics.serviceMonitor.enabled=true,metrics.secure=false")
	document, err := plain["ServiceMonitor/signalbox"].MarshalJSON()
	lab.Must(t, errors.Join(err, lab.Equal("HTTPS", strings.Contains(string(document), "https"), false), lab.Equal("a token", plain["Secret/signalbox-scraper"], nil)))
}
