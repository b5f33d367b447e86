// Package recipes_test holds the recipes of docs/recipes.md, which need modules
// that the library does not, and tests them on real servers.
package recipes_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakersql"
)

func retryingClient(b *breaker.Breaker, retries *retryablehttp.Client) *http.Client {
	retries.ErrorHandler = retryablehttp.PassthroughErrorHandler // so the breaker sees the last status
	return &http.Client{
		Transport: breakerhttp.NewTransport(&retryablehttp.RoundTripper{Client: retries}, breakerhttp.Fixed(b)),
		Timeout:   30 * time.Second,
	}
}

func guardedRouter(b *breaker.Breaker, router *gin.Engine) http.Handler {
	return breakerhttp.Middleware(func(r *http.Request) (*breaker.Breaker, error) {
		if r.URL.Path == "/healthz" {
			return nil, nil // a Red breaker must not get the pod restarted
		}
		return b, nil
	})(router)
}

var errErrorEvent = errors.New("the stream ended in an error event")

func complete(b *breaker.Breaker, request *http.Request, silence time.Duration, emit func(data string)) (err error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	defer cancel(nil)
	permit, err := b.Allow(ctx)
	if err != nil {
		return err
	}
	defer func() { permit.Done(err) }()
	watchdog := time.AfterFunc(silence, func() { cancel(breaker.ErrStalled) })
	defer watchdog.Stop()

	response, err := http.DefaultClient.Do(request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch status := response.StatusCode; {
	case status >= 500, status == http.StatusTooManyRequests:
		return breakerhttp.StatusError(status)
	case status != http.StatusOK:
		return breaker.Ignore(breakerhttp.StatusError(status))
	}

	for lines := bufio.NewReader(response.Body); ; watchdog.Reset(silence) {
		line, err := lines.ReadString('\n')
		watchdog.Stop() // emit's time is not the API's
		switch data, isData := strings.CutPrefix(strings.TrimSpace(line), "data: "); {
		case errors.Is(err, io.EOF):
			return io.ErrUnexpectedEOF
		case err != nil:
			return err
		case data == "event: error":
			return errErrorEvent
		case data == "[DONE]":
			return nil
		case isData:
			permit.Answered()
			emit(data)
		}
	}
}

func openOrders(ctx context.Context, client *breaker.Client) (*breaker.Breaker, error) {
	return client.Breaker(ctx, "orders-db", breaker.WithClassifier(breakersql.Classify))
}

func placeOrder(ctx context.Context, b *breaker.Breaker, pool *pgxpool.Pool, id int) error {
	return b.Do(ctx, func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "INSERT INTO orders VALUES ($1)", id)
			return err
		})
	})
}
