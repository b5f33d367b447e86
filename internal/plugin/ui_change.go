package plugin

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signalbox-dev/signalbox/internal/plugin/report"
	"github.com/signalbox-dev/signalbox/internal/plugin/ui"
)

// changeForPage does for the live page what lock, unlock and reset do for a terminal.
func (c *cluster) changeForPage(ctx context.Context, asked ui.Change) (ui.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	o := &changeOptions{wait: true, timeout: defaultTimeout, dryRun: asked.DryRun}
	if err := o.parse([]string{asked.Name}); err != nil {
		return ui.Outcome{}, err
	}
	v, err := c.verbFor(asked)
	if err != nil {
		return ui.Outcome{}, err
	}
	b, err := c.get(ctx, asked.Namespace, asked.Name)
	switch {
	case err != nil:
		return ui.Outcome{}, err
	case b.UID != asked.UID:
		return ui.Outcome{}, errors.New("the breaker was deleted, and another has its name; nothing was changed")
	case !v.needed(b):
		return ui.Outcome{Result: b.Key() + " was not locked"}, nil
	}

	changes, cautions := carryOut(ctx, c, o, v, []report.Breaker{b})
	switch err := changes[0].err; {
	case apierrors.IsForbidden(err):
		return ui.Outcome{}, fmt.Errorf("you may not %s this breaker, and nothing was changed. The API server says: %w", asked.Verb, err)
	case err != nil:
		return ui.Outcome{}, err
	}
	return ui.Outcome{Result: report.Clean(b.Key() + " " + changes[0].result), Cautions: cautions.lines()}, nil
}

func (c *cluster) verbFor(asked ui.Change) (verb, error) {
	switch asked.Verb {
	case "lock":
		request, err := lockFlags{color: asked.Color, reason: asked.Reason, span: asked.For}.parse()
		if err != nil {
			return nil, err
		}
		return request.at(c.clock.now())
	case "unlock":
		return unlocking{}, nil
	case "reset":
		return newReset(c.clock.now()), nil
	}
	return nil, fmt.Errorf("the verb is %q, and must be lock, unlock or reset", asked.Verb)
}
