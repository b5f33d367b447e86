package kubelab

import (
	"fmt"
	"regexp"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// Page is a running "kubectl signalbox ui".
type Page struct {
	*lab.Process
	// Address is what it printed, token included.
	Address string
}

var pageAddress = regexp.MustCompile(`(?m)^(http://\S+)\n`)

// StartPage serves the live page with the rights of a kubeconfig.
func StartPage(t lab.T, kubeconfig string, args ...string) *Page {
	t.Helper()
	env := []string{"KUBECONFIG=" + kubeconfig, "GORACE=halt_on_error=1"}
	p := &Page{Process: lab.Start(t, env, Build(t, "kubectl-signalbox"), append([]string{"ui"}, args...)...)}
	lab.Eventually(t, func() error {
		match := pageAddress.FindStringSubmatch(p.Output.String())
		if match == nil {
			return fmt.Errorf("the plugin has printed no address: %s", p.Output.String())
		}
		p.Address = match[1]
		return nil
	})
	return p
}
