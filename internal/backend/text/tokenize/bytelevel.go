package tokenize

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// newByteLevel splits as GPT-2 does, and spells each byte of a word as a printable character.
func newByteLevel(addsSpace bool) splitter {
	return func(text string, yield func(string) bool) bool {
		if addsSpace && text[0] != ' ' {
			text = " " + text
		}
		for text != "" {
			end := endOfWord(text)
			if !yield(spellBytes(text[:end])) {
				return false
			}
			text = text[end:]
		}
		return true
	}
}

var contractions = []string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}

type class int

const (
	letters class = iota
	numbers
	whitespace
	others
)

func classOf(r rune) class {
	switch {
	case unicode.IsLetter(r):
		return letters
	case unicode.IsNumber(r):
		return numbers
	case unicode.IsSpace(r):
		return whitespace
	}
	return others
}

// endOfWord takes a run of one class, which one space may precede.
func endOfWord(text string) int {
	for _, contraction := range contractions {
		if strings.HasPrefix(text, contraction) {
			return len(contraction)
		}
	}
	start := 0
	if text[0] == ' ' && len(text) > 1 {
		start = 1
	}
	first, _ := utf8.DecodeRuneInString(text[start:])
	class := classOf(first)
	length := strings.IndexFunc(text[start:], func(r rune) bool { return classOf(r) != class })
	if length < 0 {
		return len(text)
	}
	end := start + length
	// The last of several spaces belongs to the next word.
	if _, last := utf8.DecodeLastRuneInString(text[:end]); class == whitespace && end > last {
		return end - last
	}
	return end
}

// byteLetters has a printable byte as itself, and the others in order from U+0100.
var byteLetters = func() (all [256]rune) {
	next := rune(len(all))
	for b := range rune(len(all)) {
		all[b] = b
		if b == ' ' || !unicode.IsPrint(b) {
			all[b] = next
			next++
		}
	}
	return all
}()

func spellBytes(word string) string {
	spelt := make([]byte, 0, 2*len(word))
	for _, b := range []byte(word) {
		spelt = utf8.AppendRune(spelt, byteLetters[b])
	}
	return string(spelt)
}
