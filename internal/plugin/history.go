package plugin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

type historyOptions struct {
	selection
	format    string
	noHeaders bool
}

func (a *app) historyCommand() *cobra.Command {
	var o historyOptions
	cmd := &cobra.Command{
		Use:   "history [NAME...]",
		Short: "List each breaker's last incidents, locks and resets, newest first",
		Example: `  kubectl signalbox history payments
  kubectl signalbox history -A -o json`,
		ValidArgsFunction: a.completeNames(nil),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.history(cmd.Context(), &o, args) },
	}
	o.addFlags(cmd)
	cmd.Flags().StringVarP(&o.format, "output", "o", "", "Output format: json")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the table's heading")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) history(ctx context.Context, o *historyOptions, args []string) error {
	if o.format != "" && o.format != "json" {
		return fmt.Errorf("--output is %q, and must be json", o.format)
	}
	c, breakers, err := a.read(ctx, &o.selection, args)
	if err != nil {
		return err
	}
	switch incidents := report.History(breakers); {
	case o.format == "json":
		err = printJSON(a.out, incidents, c.clock.now())
	case len(breakers) == 0:
		a.errOut.print(report.Clean("Found "+o.nothing(c)+".") + "\n")
	case len(incidents) == 0:
		a.errOut.print("No incident is on record for " + report.Count(len(breakers), "breaker") + ".\n")
	default:
		table := &report.Table{Style: a.out.style(), Namespaces: o.allNamespaces, NoHeaders: o.noHeaders}
		a.out.print(table.RenderHistory(incidents, c.clock.now()))
	}
	a.warn(report.NoLeader(c.leasesIfAllowed(ctx), breakers, c.clock.now()))
	return err
}
