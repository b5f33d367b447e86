package report

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

const (
	// maxText is above the length of any message that the operator writes.
	maxText = 8192
	// maxProse is the widest that prose gets, however wide the terminal.
	maxProse = 100
)

// Style is what the reader's device can show. The zero Style is for a pipe.
type Style struct {
	Color bool
	// Width is the number of columns, or zero for no limit.
	Width int
}

// tint is the parameter of a terminal's "select graphic rendition".
type tint string

const (
	plain  tint = ""
	bold   tint = "1"
	faint  tint = "2"
	red    tint = "1;31"
	green  tint = "32"
	yellow tint = "33"
	purple tint = "35"
	cyan   tint = "36"
)

var tints = map[v1alpha1.Color]tint{
	v1alpha1.ColorGreen: green, v1alpha1.ColorYellow: yellow, v1alpha1.ColorRed: red, v1alpha1.ColorUnknown: purple,
}

// Clean returns s as one line that is safe to print.
func Clean(s string) string { return text.Clean(s, maxText) }

// paint cleans words, and tints them if the device allows.
func (s Style) paint(t tint, words string) string {
	words = Clean(words)
	if !s.Color || t == plain || words == "" {
		return words
	}
	return "\x1b[" + string(t) + "m" + words + "\x1b[0m"
}

var colorName = regexp.MustCompile(`\b(Green|Yellow|Red|Unknown)\b`)

// Line returns a line about a breaker, with each color's name in that color.
func (s Style) Line(key, words string) string {
	return Clean(key) + " " + colorName.ReplaceAllStringFunc(Clean(words), func(name string) string {
		return s.paint(tints[v1alpha1.Color(name)], name)
	}) + "\n"
}

// Warning returns a line that asks for attention.
func (s Style) Warning(words string) string {
	return s.block("Warning:", yellow, len("Warning: "), []passage{say(words)})
}

// passage is a paragraph, or a command, which is never wrapped.
type passage struct {
	text    string
	command bool
}

func say(words string) passage { return passage{text: words} }
func run(line string) passage  { return passage{text: line, command: true} }

// block sets passages in a column, with a label beside the first line.
func (s Style) block(label string, t tint, indent int, passages []passage) string {
	var out strings.Builder
	margin := s.paint(t, label) + strings.Repeat(" ", indent-len(label))
	for _, p := range passages {
		lines := []string{"  " + s.paint(cyan, p.text)}
		if !p.command {
			lines = s.wrap(Clean(p.text), indent)
		}
		for _, line := range lines {
			out.WriteString(margin + line + "\n")
			margin = strings.Repeat(" ", indent)
		}
	}
	return out.String()
}

func (s Style) wrap(paragraph string, indent int) []string {
	if s.Width == 0 {
		return []string{paragraph}
	}
	room := min(s.Width, maxProse) - indent
	var lines []string
	for word := range strings.FieldsSeq(paragraph) {
		if last := len(lines) - 1; last >= 0 && width(lines[last])+1+width(word) <= room {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func width(s string) int { return utf8.RuneCountInString(s) }

// clip cuts s to a number of columns.
func clip(s string, room int) string {
	const ellipsis = "..."
	switch {
	case width(s) <= room:
		return s
	case room <= len(ellipsis):
		return string([]rune(s)[:max(0, room)])
	}
	return string([]rune(s)[:room-len(ellipsis)]) + ellipsis
}
