package text_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

func TestOnlyKeysThatDoNotPrintAreQuoted(t *testing.T) {
	for key, want := range map[string]string{
		"host:8443": "host:8443", "a b/ü<": "a b/ü<", `"a"`: `"a"`, "": `""`, " a": `" a"`, "a\n\x1b\xff": `"a\n\x1b\xff"`, `"\n"`: `"\"\\n\""`,
	} {
		if got := text.QuoteKey(key); got != want {
			t.Errorf("%q is written as %s, want %s", key, got, want)
		}
	}
}

func TestAnyKeyPrintsAndIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := string(rapid.SliceOf(rapid.SampledFrom([]byte("\"\\n \n\xff\xc3\xbc"))).Draw(t, "key"))
		for range 3 { // what is written is a key too
			written := text.QuoteKey(key)
			if text.Clean(written, 1<<20) != written || text.UnquoteKey(written) != key {
				t.Fatalf("%q is written as %q, and read as %q", key, written, text.UnquoteKey(written))
			}
			key = written
		}
	})
}
