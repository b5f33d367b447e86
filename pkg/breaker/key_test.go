package breaker

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestAKeyThatIsTooLongTakesNoLockAfterTheFirst(t *testing.T) {
	client, err := New(WithRedisURL(""), WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	b, err := client.Breaker(t.Context(), "hooks")
	if err != nil {
		t.Fatal(err)
	}
	call := func(letter string) error {
		return b.For(strings.Repeat(letter, MaxKeyLength+1)).Do(t.Context(), func(context.Context) error { return nil })
	}
	if err := call("a"); err != nil {
		t.Fatal(err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	done := make(chan error, 1)
	go func() { done <- call("b") }()
	select {
	case err := <-done:
		if err != nil {
			t.Error(err)
		}
	case <-time.After(10 * time.Second):
		t.Error("the call waits for the lock")
	}
}
