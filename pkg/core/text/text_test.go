package text_test

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

func TestCleanGivesOnePrintableLine(t *testing.T) {
	for _, c := range []struct {
		name, in string
		limit    int
		want     string
	}{
		{"empty", "", 10, ""},
		{"plain", "HTTP 503", 20, "HTTP 503"},
		{"other scripts", "größe 失敗", 20, "größe 失敗"},
		{"white space", "a\r\nb\tc\u2028d", 20, "a  b c d"},
		{"terminal escape", "\x1b[2Jx", 20, "\ufffd[2Jx"},
		{"bidirectional override", "a\u202eb", 20, "a\ufffdb"},
		{"not UTF-8", "a\xff\x00", 20, "a\ufffd\ufffd"},
		{"just fits", "0123456789", 10, "0123456789"},
		{"one byte over", "0123456789a", 10, "0123456..."},
		{"cut inside a character", "失敗失敗", 10, "失敗..."},
		{"grows past the limit", "\x00\x00\x00\x00", 10, "\ufffd\ufffd..."},
	} {
		if got := text.Clean(c.in, c.limit); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestCleanKeepsToItsLimitWhereverItCuts(t *testing.T) {
	const in = "aé失🚦\n\xff\x1b\u202e\xf0\x9f z"
	for start := range len(in) {
		for limit := len("..."); limit < 3*len(in); limit++ {
			got := text.Clean(in[start:], limit)
			unprintable := strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) })
			if len(got) > limit || !utf8.ValidString(got) || unprintable || text.Clean(got, limit) != got {
				t.Fatalf("Clean(%q, %d) is %q", in[start:], limit, got)
			}
		}
	}
}

func TestDurationIsWrittenAsInAManifest(t *testing.T) {
	for _, want := range []string{"0s", "100ms", "1.5s", "10s", "1m", "1m30s", "10m", "1h", "1h0m5s", "1h10m", "24h", "-1m"} {
		d, err := time.ParseDuration(want)
		if got := text.Duration(d); err != nil || got != want {
			t.Errorf("%s is written %s (%v)", want, got, err)
		}
	}
}
