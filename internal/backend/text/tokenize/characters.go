package tokenize

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"

	"golang.org/x/text/unicode/norm"
)

// Python's tokenizers goes by older tables than Go, and takes any newer character for a plain one.
var (
	categorized  = rangetable.Assigned("8.0.0")
	normalizable = rangetable.Assigned("9.0.0")
)

func isOther(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && unicode.Is(categorized, r)
}

func isAccent(r rune) bool {
	if was, hasChanged := wasAccent[r]; hasChanged {
		return was
	}
	return unicode.Is(unicode.Mn, r) && unicode.Is(categorized, r)
}

// These characters have changed their category since.
var (
	wasAccent      = map[rune]bool{0x1734: true, 0x1885: false, 0x1886: false, 0xA9BD: false, 0x111C9: false}
	wasPunctuation = []rune{0x166D, 0x111C9}
)

// inForm leaves the newer characters as they are.
func inForm(form norm.Form) normalizer {
	isNewer := func(r rune) bool { return r >= utf8.RuneSelf && !unicode.Is(normalizable, r) }
	return func(text string) string {
		var normal strings.Builder
		isolating(isNewer)(text, func(part string) bool {
			if first, _ := utf8.DecodeRuneInString(part); !isNewer(first) {
				part = form.String(part)
			}
			normal.WriteString(part)
			return true
		})
		return normal.String()
	}
}

// isPunctuation also takes ASCII's symbols, as BERT does.
func isPunctuation(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return unicode.IsPunct(r) && unicode.Is(categorized, r) || slices.Contains(wasPunctuation, r)
}

// ideographs are the blocks that BERT takes for Chinese.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1},
		{Lo: 0xF900, Hi: 0xFAFF, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1}},
}

func isIdeograph(r rune) bool { return r >= 0x3400 && unicode.Is(ideographs, r) }
