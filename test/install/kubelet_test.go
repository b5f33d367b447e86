package install

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// pod is a Deployment's one container, run as a process. It differs from its
// spec only in the addresses, which are loopback's, and in where Secrets are mounted.
type pod struct {
	*lab.Process
	*corev1.Pod
	container *corev1.Container
	// addrs has the loopback address of each named port.
	addrs map[string]string
	// moves holds pairs: words of the spec, and what stands for them here.
	moves []string
}

// admit puts a Deployment's pod through admission, and mounts its Secrets, for
// which it waits as a kubelet would.
func (s *site) admit(t *testing.T, deployment string) *pod {
	t.Helper()
	var d appsv1.Deployment
	s.get(t, namespace, deployment, &d)
	p := &pod{Pod: &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}, addrs: make(map[string]string)}
	p.Namespace, p.Name, p.container = namespace, deployment, &p.Spec.Containers[0]
	lab.Must(t, s.Client.Create(t.Context(), p.DeepCopy(), client.DryRunAll))

	for _, port := range p.container.Ports {
		p.addrs[port.Name] = lab.FreeAddr(t)
		p.moves = append(p.moves, fmt.Sprintf("=:%d", port.ContainerPort), "="+p.addrs[port.Name])
	}
	for _, mount := range p.container.VolumeMounts {
		source := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })].Secret
		var secret corev1.Secret
		lab.Eventually(t, func() error {
			return s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: source.SecretName}, &secret)
		})
		items, dir := source.Items, t.TempDir()
		if items == nil {
			for key := range secret.Data {
				items = append(items, corev1.KeyToPath{Key: key, Path: key})
			}
		}
		for _, item := range items {
			writeFile(t, filepath.Join(dir, item.Path), s.secret(t, namespace, source.SecretName, item.Key))
		}
		p.moves = append(p.moves, mount.MountPath, dir)
	}
	return p
}

func (s *site) secret(t *testing.T, namespace, name, key string) string {
	t.Helper()
	var secret corev1.Secret
	s.get(t, namespace, name, &secret)
	value, ok := secret.Data[key]
	if !ok {
		t.Fatalf("the Secret %s/%s has no key %s", namespace, name, key)
	}
	return string(value)
}

// environment returns a container's variables, once the Secrets of envFrom are there.
func (s *site) environment(t *testing.T, namespace string, container *corev1.Container) (env []string) {
	t.Helper()
	for _, from := range container.EnvFrom {
		var secret corev1.Secret
		lab.Eventually(t, func() error {
			return s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: from.SecretRef.Name}, &secret)
		})
		for key, value := range secret.Data {
			env = append(env, key+"="+string(value))
		}
	}
	return append(env, s.resolve(t, namespace, container.Env)...)
}

// resolve gives variables their values, for a pod of the namespace.
func (s *site) resolve(t *testing.T, namespace string, variables []corev1.EnvVar) (env []string) {
	t.Helper()
	fields := map[string]string{"metadata.namespace": namespace, "spec.nodeName": "node-a"}
	for _, v := range variables {
		switch from := v.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			v.Value = fields[from.FieldRef.FieldPath]
		default:
			v.Value = s.secret(t, namespace, from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		}
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

func moved(words, moves []string) (result []string) {
	for _, word := range words {
		result = append(result, strings.NewReplacer(moves...).Replace(word))
	}
	return result
}

// route follows a Service to a pod. It returns the move from the Service's
// address to the pod's.
func (s *site) route(t *testing.T, name string, to *pod) []string {
	t.Helper()
	var service corev1.Service
	s.get(t, namespace, name, &service)
	port := service.Spec.Ports[0]
	addr := to.addrs[port.TargetPort.String()]
	if addr == "" || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(to.Labels)) {
		t.Fatalf("the Service %s does not lead to %s", name, to.Name)
	}
	return []string{fmt.Sprintf("%s.%s.svc:%d", name, namespace, port.Port), addr}
}

// launchRedis runs the bundled Redis's command, with the redis-server of bin/.
func (s *site) launchRedis(t *testing.T, addr string) *pod {
	t.Helper()
	p := s.admit(t, "signalbox-redis")
	p.addrs["redis"] = addr
	host, port, _ := net.SplitHostPort(addr)
	words := moved(slices.Concat(p.container.Command, p.container.Args), p.moves)
	words[slices.Index(words, fmt.Sprint(p.container.Ports[0].ContainerPort))] = port
	lab.Tool(t, "redis-server")
	p.Process = lab.Start(t, s.env(), words[0], append(words[1:], "--bind", host)...)
	return p
}

// startRedis is launchRedis, and waits for the readiness probe.
func (s *site) startRedis(t *testing.T, addr string) *pod {
	t.Helper()
	p := s.launchRedis(t, addr)
	lab.Eventually(t, func() error {
		conn, err := net.Dial("tcp", p.addrs[p.container.ReadinessProbe.TCPSocket.Port.String()])
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return p
}

// startBundled starts the operator, and the bundled Redis once that has made its
// password. It also returns the move from Redis's Service to its pod.
func (s *site) startBundled(t *testing.T) (operator, server *pod, route []string) {
	t.Helper()
	addr := lab.FreeAddr(t)
	operator = s.startOperator(t, "signalbox-redis."+namespace+".svc:6379", addr)
	server = s.startRedis(t, addr)
	return operator, server, s.route(t, "signalbox-redis", server)
}

// startOperator runs the image's program as the Deployment says, under its
// service account, and waits for both probes.
func (s *site) startOperator(t *testing.T, routes ...string) *pod {
	t.Helper()
	p := s.admit(t, "signalbox")
	lab.Must(t, lab.Equal("the Deployment's image", p.container.Image, s.image.name))
	env := append(moved(s.resolve(t, namespace, p.container.Env), routes), "KUBECONFIG="+s.KubeconfigOf(t, namespace, p.Spec.ServiceAccountName))
	p.Process = lab.Start(t, env, s.image.entrypoint, moved(p.container.Args, p.moves)...)
	for _, probe := range []*corev1.Probe{p.container.LivenessProbe, p.container.ReadinessProbe} {
		lab.Eventually(t, func() error {
			_, err := lab.Get("http://"+p.addrs[probe.HTTPGet.Port.String()]+probe.HTTPGet.Path, "", nil)
			return err
		})
	}
	t.Cleanup(func() { s.stopOperator(t, p) })
	return p
}

// stopOperator also frees the Lease, so that the next one need not wait for it.
func (s *site) stopOperator(t *testing.T, p *pod) {
	t.Helper()
	p.Kill()
	s.Kubectl(t, "delete", "lease", "signalbox", "--namespace", namespace, "--ignore-not-found")
}

// leader returns the holder of the operator's Lease.
func (s *site) leader(t *testing.T) string {
	t.Helper()
	var lease coordinationv1.Lease
	lab.Eventually(t, func() error {
		return s.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "signalbox"}, &lease)
	})
	return *lease.Spec.HolderIdentity
}
