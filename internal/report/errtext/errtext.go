// Package errtext puts users' own text into messages: quoted, short, safe to
// print, and with the name that was probably meant.
package errtext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed = 8
	maxLength = 80
)

// Nearest returns ` (did you mean "x"?)` for the candidate closest to name, or
// "" if none is close.
func Nearest(name string, candidates []string) string {
	best := ""
	bestDistance := max(1, len(name)/2) + 1
	for _, candidate := range candidates {
		if len(name) > maxLength || len(candidate) > maxLength {
			continue
		}
		d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if d < bestDistance && d < len(name) {
			best = candidate
			bestDistance = d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

// List quotes the first few names.
func List(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	var quoted []string
	for _, name := range names[:min(len(names), maxListed)] {
		quoted = append(quoted, Quote(name))
	}
	if rest := len(names) - len(quoted); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), rest)
	}
	return strings.Join(quoted, ", ")
}

// Quote makes a user's text short, and safe to print.
func Quote[T string | []byte](text T) string {
	if len(text) > maxLength {
		return strconv.Quote(string(text[:maxLength])) + "..."
	}
	return strconv.Quote(string(text))
}

// Printable escapes what could steer a terminal, and leaves the rest as it is.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// maxLine is the most bytes that OneLine keeps.
const maxLine = 1024

// OneLine makes any text one short line, as a header needs it.
func OneLine(text string) string {
	spaceForControl := func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}
	return strings.Map(spaceForControl, text[:min(len(text), maxLine)])
}

// Cut is the start of a text that may be of any length.
func Cut(text []byte) string { return string(text[:min(len(text), maxLine)]) }
