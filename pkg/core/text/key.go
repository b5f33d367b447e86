package text

import (
	"strconv"
	"strings"
)

// QuoteKey writes any string so that it can be printed, and read back by UnquoteKey.
// Most stay as they are. One that is empty, has a space at an end, or holds anything
// that does not print becomes a Go string literal.
func QuoteKey(key string) string {
	if needsQuotes(key) {
		return strconv.Quote(key)
	}
	return key
}

// UnquoteKey undoes QuoteKey. Any text that QuoteKey would not have quoted stands for itself.
func UnquoteKey(written string) string {
	if !strings.HasPrefix(written, `"`) {
		return written
	}
	if key, err := strconv.Unquote(written); err == nil && needsQuotes(key) {
		return key
	}
	return written
}

func needsQuotes(key string) bool {
	return key == "" || strings.Trim(key, " ") != key || Clean(key, len(key)) != key || UnquoteKey(key) != key
}
