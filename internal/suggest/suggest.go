// Package suggest helps error messages point at what was probably meant.
package suggest

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxListed = 8
	maxLength = 80
)

// Nearest returns ` (did you mean "x"?)` for the candidate closest to name, or
// "" if none is close.
func Nearest(name string, candidates []string) string {
	best, bestDistance := "", max(1, len(name)/2)+1
	for _, candidate := range candidates {
		if len(name) > maxLength || len(candidate) > maxLength {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < bestDistance && d < len(name) {
			best, bestDistance = candidate, d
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

// distance is the Levenshtein distance, in bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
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
