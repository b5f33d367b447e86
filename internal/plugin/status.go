package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

type statusOptions struct {
	selection
	format           string
	watch, noHeaders bool
}

func (a *app) statusCommand() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show each breaker's color, and count down its cool-off",
		Example: `  kubectl signalbox status
  kubectl signalbox status -A --watch
  kubectl signalbox status -l team=shop -o json`,
		ValidArgsFunction: a.completeNames(nil),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.status(cmd.Context(), &o, args) },
	}
	o.addFlags(cmd)
	cmd.Flags().StringVarP(&o.format, "output", "o", "", "Output format: json, or wide to add the mode and rules")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Keep the table up to date; into a pipe, print a line for each change")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the table's heading")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"json", "wide"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) status(ctx context.Context, o *statusOptions, args []string) error {
	if o.format != "" && o.format != "json" && o.format != "wide" {
		return fmt.Errorf(`--output is %q, and must be json or wide; "kubectl get cb" has the other formats`, o.format)
	}
	c, breakers, err := a.read(ctx, &o.selection, args)
	if err != nil {
		return err
	}
	table := &report.Table{Style: a.out.style(), Namespaces: o.allNamespaces, Wide: o.format == "wide", NoHeaders: o.noHeaders}
	switch {
	case o.watch:
		return a.watch(ctx, c, o, table, breakers)
	case o.format == "json":
		items := make([]report.Summary, len(breakers))
		for i, b := range breakers {
			items[i] = b.Summary()
		}
		if err := printJSON(a.out, items, c.clock.now()); err != nil {
			return err
		}
	case len(breakers) == 0:
		a.errOut.print(report.Clean("Found "+o.nothing(c)+".") + "\n")
	default:
		a.out.print(table.Render(breakers))
	}
	a.warn(report.NoLeader(c.leasesIfAllowed(ctx), breakers, c.clock.now()))
	return nil
}

func printJSON[I report.Summary | report.Incident](out *output, items []I, now time.Time) error {
	document, err := json.MarshalIndent(struct {
		Now   time.Time `json:"now"`
		Items []I       `json:"items"`
	}{now.UTC().Truncate(time.Second), items}, "", "  ")
	if err == nil {
		out.print(string(document) + "\n")
	}
	return err
}

func (a *app) explainCommand() *cobra.Command {
	names := a.completeNames(nil)
	var key keyFlag
	cmd := &cobra.Command{
		Use:     "explain NAME",
		Short:   "Say why a breaker has its color, since when, and what happens next",
		Example: "  kubectl signalbox explain payments -n shop\n  kubectl signalbox explain webhooks --key hooks.example.com",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return names(cmd, args, prefix)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.explain(cmd.Context(), args, key.key) },
	}
	a.addKeyFlag(cmd, &key)
	return cmd
}

func (a *app) explain(ctx context.Context, args []string, key *string) error {
	if len(args) != 1 {
		return fmt.Errorf("explain takes the name of one breaker, and was given %d", len(args))
	}
	var s selection
	c, found, err := a.read(ctx, &s, args)
	if err != nil {
		return err
	}
	noLeader := report.NoLeader(c.leasesIfAllowed(ctx), found, c.clock.now())
	if key != nil {
		return a.explainKey(ctx, c, &s, found[0], *key, noLeader)
	}
	a.out.print(found[0].Explain(a.out.style(), noLeader))
	return nil
}
