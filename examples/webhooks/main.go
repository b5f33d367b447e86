// Command webhooks is a webhook sender with a breaker for each host. It reads lines of
// "URL payload" from its input, and posts each.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

// giveUpAfter is how long a host may fail before its owner is told that it is disabled.
const giveUpAfter = 3 * 24 * time.Hour

func main() {
	if err := run(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, in io.Reader, out io.Writer) error {
	client, err := breaker.New()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()

	hooks, err := client.Breaker(ctx, "webhooks")
	if err != nil {
		return err
	}
	sender := &http.Client{
		Transport: breakerhttp.NewTransport(nil, breakerhttp.PerHost(hooks)),
		Timeout:   10 * time.Second,
	}

	lines := bufio.NewScanner(in)
	for lines.Scan() {
		url, payload, _ := strings.Cut(lines.Text(), " ")
		if _, err := fmt.Fprintln(out, deliver(ctx, sender, url, payload)); err != nil {
			return err
		}
	}
	for _, host := range hostsToDisable(hooks) {
		if _, err := fmt.Fprintf(out, "disable %q\n", host); err != nil {
			return err
		}
	}
	return lines.Err()
}

// deliver posts one payload, and says what became of it.
func deliver(ctx context.Context, sender *http.Client, url, payload string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(payload))
	if err != nil {
		return "dropped: the URL is not valid"
	}
	response, err := sender.Do(request)
	var open *breaker.OpenError
	if errors.As(err, &open) { // it was not sent, so it uses up none of its attempts
		return fmt.Sprintf("postponed for %v", max(open.RetryAfter(), time.Second).Round(time.Second))
	}
	if err != nil {
		return "failed"
	}
	defer func() { _ = response.Body.Close() }()
	return fmt.Sprint("answered ", response.StatusCode)
}

func hostsToDisable(hooks *breaker.Breaker) (hosts []string) {
	for _, host := range hooks.FailingKeys() {
		if host.Shared && !host.Since.IsZero() && time.Since(host.Since) > giveUpAfter {
			hosts = append(hosts, host.Key)
		}
	}
	return hosts
}
