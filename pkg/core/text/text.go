// Package text makes values fit to store and show. It imports only the
// standard library.
package text

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "..."

// Clean returns s as one line of printable UTF-8 in at most limit bytes.
// White space becomes a plain space. Whatever else does not print, such as a
// terminal escape or a bidirectional override, becomes U+FFFD. A string that
// was cut ends in "...".
func Clean(s string, limit int) string {
	if len(s) <= limit && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		switch {
		case unicode.IsSpace(r):
			r = ' '
		case !unicode.IsPrint(r):
			r = utf8.RuneError
		}
		out.WriteRune(r)
		if out.Len() > limit {
			return strings.ToValidUTF8(out.String()[:max(0, limit-len(ellipsis))], "") + ellipsis[:min(limit, len(ellipsis))]
		}
	}
	return out.String()
}

// Duration writes d as a manifest would: 1m and not 1m0s.
func Duration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}
