package kubelab

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

var builds sync.Map

// Build builds a program of cmd/ from the checkout, once for each process, and
// returns its path.
func Build(t lab.T, program string) string {
	t.Helper()
	path := lab.Path("bin", "lab", program)
	build, _ := builds.LoadOrStore(program, sync.OnceValue(func() error {
		cmd := exec.Command("go", "build", "-race="+fmt.Sprint(lab.Race), "-o", path, "./cmd/"+program)
		cmd.Dir = lab.Path()
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w: %s", program, err, output)
		}
		return nil
	}))
	lab.Must(t, build.(func() error)())
	return path
}

// Operator is a running operator.
type Operator struct {
	*lab.Process
	MetricsAddr, HealthAddr string
}

// StartOperator runs the operator under the shipped service account. Later
// arguments override earlier ones. Under the race detector, a race ends it.
func (c *Cluster) StartOperator(t lab.T, redisURL string, args ...string) *Operator {
	t.Helper()
	return c.StartOperatorProgram(t, Build(t, "signalbox"), redisURL, args...)
}

// StartOperatorProgram is StartOperator for another build of the operator.
func (c *Cluster) StartOperatorProgram(t lab.T, program, redisURL string, args ...string) *Operator {
	t.Helper()
	o := &Operator{MetricsAddr: lab.FreeAddr(t), HealthAddr: lab.FreeAddr(t)}
	o.Process = lab.Start(t, []string{"GORACE=halt_on_error=1"}, program, append([]string{
		"--kubeconfig", c.KubeconfigOf(t, "signalbox-system", "signalbox"), "--redis-url", redisURL,
		"--metrics-bind-address", o.MetricsAddr, "--metrics-secure=false", "--health-probe-bind-address", o.HealthAddr,
	}, args...)...)
	lab.Eventually(t, func() error {
		_, err := lab.Get("http://"+o.HealthAddr+"/readyz", "", nil)
		return err
	})
	return o
}

// Healthy returns an error unless the liveness probe passes.
func (o *Operator) Healthy() error {
	_, err := lab.Get("http://"+o.HealthAddr+"/healthz", "", nil)
	return err
}

var writeCount = regexp.MustCompile(`(?m)^rest_client_requests_total\{.*method="(?:POST|PUT|PATCH|DELETE)".*\} (.+)$`)

// Writes returns how many writes the operator has sent to the API server.
func (o *Operator) Writes(t lab.T) (total int) {
	t.Helper()
	for _, match := range writeCount.FindAllStringSubmatch(o.Metrics(t), -1) {
		n, err := strconv.ParseFloat(match[1], 64)
		lab.Must(t, err)
		total += int(n)
	}
	if total == 0 {
		t.Fatalf("the operator's metrics count no writes")
	}
	return total
}

// Metrics scrapes the operator.
func (o *Operator) Metrics(t lab.T) (page string) {
	t.Helper()
	lab.Eventually(t, func() (err error) {
		page, err = lab.Get("http://"+o.MetricsAddr+"/metrics", "", nil)
		return err
	})
	return page
}
