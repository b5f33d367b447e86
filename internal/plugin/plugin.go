// Package plugin is "kubectl signalbox": its commands, and their requests to the
// API server. It reads status, and writes only locks and its own
// annotations. It never contacts Redis.
//
// The package imports cobra, cli-runtime, client-go, the API types and skew.
// Package report has the wording of what it finds.
package plugin

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"

	"github.com/signalbox-dev/signalbox/internal/plugin/report"
	"github.com/signalbox-dev/signalbox/internal/version"
)

// completer is the name of the program that kubectl runs to complete our arguments.
const completer = "kubectl_complete-signalbox"

// errReported fails a command that has already said why.
var errReported = errors.New("reported")

// app is what every command shares.
type app struct {
	kube        *genericclioptions.ConfigFlags
	out, errOut *output
}

// Run runs the command line in args, of which the first is the program's name,
// and returns the exit code.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	klog.SetLogger(logr.Discard()) // client-go logs errors that it also returns
	a := &app{kube: genericclioptions.NewConfigFlags(true), out: newOutput(stdout), errOut: newOutput(stderr)}
	root := a.root()
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(args[1:])
	if strings.TrimSuffix(filepath.Base(args[0]), ".exe") == completer {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}

	err := errors.Join(root.ExecuteContext(ctx), a.out.err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
	case ctx.Err() != nil:
		a.errOut.print("error: interrupted\n")
	default:
		a.fail(err)
	}
	return 1
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:         "kubectl-signalbox",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl signalbox"},
		Short:       "See, explain, lock and reset Signalbox circuit breakers",
		Version:     version.Version,

		SilenceUsage: true, SilenceErrors: true,
	}
	root.SetVersionTemplate("kubectl-signalbox {{.Version}}\n")
	// As in kubectl, a verb's help does not list the twenty flags that all share.
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}",
		`  Those of kubectl, such as -n, --context and --kubeconfig. See "kubectl signalbox --help".`, 1))
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	a.kube.AddFlags(root.PersistentFlags())
	root.Flags().Bool("version", false, "Print the version") // without cobra's -v, which is verbosity in kubectl
	a.completeKubeFlags(root)
	root.AddCommand(a.statusCommand(), a.explainCommand(), a.historyCommand(), a.lockCommand(), a.unlockCommand(), a.resetCommand(), a.doctorCommand())
	root.AddCommand(a.uiCommand())
	return root
}

func (a *app) fail(err error) {
	prefix := "error: "
	for line := range strings.Lines(strings.TrimSpace(err.Error())) {
		a.errOut.print(prefix + strings.TrimRight(report.Clean(line), " ") + "\n")
		prefix = ""
	}
}

func (a *app) warn(words string) {
	if words != "" {
		a.errOut.print(a.errOut.style().Warning(words))
	}
}
