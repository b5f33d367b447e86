package plugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/signalbox-dev/signalbox/internal/plugin/report"
	"github.com/signalbox-dev/signalbox/internal/plugin/ui"
)

const (
	pingEvery   = 2 * time.Second
	pingTimeout = 5 * time.Second
)

func (a *app) uiCommand() *cobra.Command {
	var (
		s    selection
		port uint16
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live page of the breakers, for a browser on this machine",
		Long: `Serve a live page of the breakers, for a browser on this machine, until Ctrl-C.
It shows those of all namespaces, or of one if -n is given or you may read no more.
The page acts with your own rights, and so does anyone on this machine who has its address.`,
		Example: `  kubectl signalbox ui
  kubectl signalbox ui -n shop --port 7481`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("ui takes no names; search on the page, or give -n or --selector")
			}
			if err := s.parse(nil); err != nil {
				return err
			}
			return a.ui(cmd.Context(), &s, port)
		},
	}
	s.addFlags(cmd)
	cmd.Flags().Uint16Var(&port, "port", 0, "The port on 127.0.0.1; by default any free one")
	return cmd
}

func (a *app) ui(ctx context.Context, s *selection, port uint16) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := a.widen(ctx, c, s); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	board := ui.NewBoard(a.source(c, s), c.clock.now)
	go c.keepUpToDate(ctx, board, s)
	page := &ui.Server{Token: rand.Text(), Board: board, Change: c.changeForPage}
	server := &http.Server{Handler: page.Handler(), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	// A browser keeps the part after the # out of every request.
	a.out.print(fmt.Sprintf("http://%s/#token=%s\n", listener.Addr(), page.Token))
	a.errOut.print("Open that address in a browser. It acts with your rights, so keep it to yourself. Ctrl-C ends it.\n")
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// widen chooses every namespace, unless the user named one or may read only their own.
// It fails if the breakers cannot be listed.
func (a *app) widen(ctx context.Context, c *cluster, s *selection) error {
	if !s.allNamespaces && *a.kube.Namespace == "" {
		s.allNamespaces = true
		if err := c.listOne(ctx, s); !apierrors.IsForbidden(err) {
			return err
		}
		s.allNamespaces = false
	}
	return c.listOne(ctx, s)
}

func (a *app) source(c *cluster, s *selection) ui.Source {
	scope := "all namespaces"
	if !s.allNamespaces {
		scope = "namespace " + c.namespace
	}
	if s.selector != "" {
		scope += ", with " + s.selector
	}
	config, _ := a.kube.ToRawKubeConfigLoader().RawConfig() // connect has read it
	return ui.Source{Context: report.Clean(cmp.Or(*a.kube.Context, config.CurrentContext)), Server: report.Clean(c.server), Scope: report.Clean(scope)}
}

// keepUpToDate passes the API server's news to the board until ctx ends.
func (c *cluster) keepUpToDate(ctx context.Context, board *ui.Board, s *selection) {
	news, pings, synced := c.follow(ctx, s, nil), make(chan error), make(chan bool)
	go func() { send(ctx, synced, cache.WaitForCacheSync(ctx.Done(), news.synced)) }()
	go wait.UntilWithContext(ctx, func(ctx context.Context) { send(ctx, pings, c.ping(ctx, s)) }, pingEvery)
	var watchErr, pingErr error
	for {
		select {
		case <-ctx.Done():
			return
		case cb := <-news.changed:
			board.Put(cb)
		case cb := <-news.deleted:
			board.Delete(cb)
		case <-synced:
			board.SetLoaded()
		case leases := <-news.leases:
			board.SetLeases(leases)
		case watchErr = <-news.link:
		case pingErr = <-pings:
		}
		board.SetLink(cmp.Or(pingErr, watchErr))
	}
}

// ping makes sure that the API server answers. A watch alone would not do, as one whose network has
// gone silent looks like one with no news.
func (c *cluster) ping(ctx context.Context, s *selection) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := c.listOne(ctx, s)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the API server at %s has not answered for %s", c.server, pingTimeout)
	}
	return err
}

func (c *cluster) listOne(ctx context.Context, s *selection) error {
	_, err := c.breakers(s.namespace(c)).List(ctx, metav1.ListOptions{Limit: 1})
	return c.explainError(err)
}
