package protocol

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func TestAFewSteadyKeysAreNamedForAsLongAsAnyRejects(t *testing.T) {
	var keys isolatedKeys
	now := circuit.Instant(time.Hour)
	named := func() (names string) {
		for _, k := range keys.report(now, now) {
			names += k.Key[:1]
		}
		return names
	}
	for range 30 {
		now = now.Add(time.Second)
		for _, name := range "abcdefgh" {
			keys.add(IsolatedKey{Key: string(name), RejectedAt: now})
		}
		if named() != "abcde" {
			t.Fatalf("of eight busy keys, these are named: %s", named())
		}
	}
	for i := range 30 {
		now = now.Add(time.Second)
		keys.add(IsolatedKey{Key: fmt.Sprint(i%10, strings.Repeat("x", circuit.MaxKeyLength-1)), RejectedAt: now})
		if i >= 5 && len(named()) != 1 {
			t.Fatalf("of the longest keys, these are named: %q", named())
		}
	}
	if now = now.Add(IsolatedKeyMemory); named() != "" {
		t.Errorf("with no more rejections, these are named: %s", named())
	}
}
