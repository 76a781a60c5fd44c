package expr

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"
)

var textFunctions = map[string][]overload{
	"||":     {binary(texts, texts, texts, concatenate)},
	"lower":  {unary(texts, texts, sure(bytes.ToLower))},
	"upper":  {unary(texts, texts, sure(upper))},
	"length": {unary(texts, integers, sure(func(text []byte) int64 { return int64(utf8.RuneCount(text)) }))},
	"trim": {
		unary(texts, texts, sure(trimSpaces)),
		binary(texts, texts, texts, trim),
	},
	"substring": {
		binary(texts, integers, texts, func(text []byte, from int64) ([]byte, error) {
			return substring(text, from, math.MaxUint32)
		}),
		ternary(texts, integers, integers, texts, substring),
	},
	"like": {binary(texts, texts, booleans, like)},
}

// maxText keeps columns that each join the last twice from filling the memory.
const maxText = 16 << 20

var (
	errLongText = errors.New("the text would have more than 16 MiB")
	errPlace    = errors.New("a place in a text is out of range")
)

func concatenate(a, b []byte) ([]byte, error) {
	if len(a)+len(b) > maxText {
		return nil, errLongText
	}
	return slices.Concat(a, b), nil
}

func upper(text []byte) []byte {
	return bytes.ReplaceAll(bytes.ToUpper(text), []byte("ß"), []byte("ẞ"))
}

func trim(text, set []byte) ([]byte, error) { return bytes.Trim(text, string(set)), nil }

func trimSpaces(text []byte) []byte {
	return bytes.TrimFunc(text, func(r rune) bool { return unicode.Is(unicode.Zs, r) })
}

// substring counts characters from 1, or from the end if from is negative. A negative length goes backwards.
func substring(text []byte, from, length int64) ([]byte, error) {
	if max(from, length) > math.MaxUint32 || min(from, length) < -math.MaxUint32-1 {
		return nil, errPlace
	}
	start := from - 1
	if from < 0 {
		start = int64(utf8.RuneCount(text)) + from
	}
	start, end := min(start, start+length), max(start, start+length)
	return text[byteOf(text, start):byteOf(text, end)], nil
}

// byteOf is where a character starts, or else the nearest end.
func byteOf(text []byte, character int64) (at int) {
	for ; character > 0 && at < len(text); character-- {
		_, size := utf8.DecodeRune(text[at:])
		at += size
	}
	return at
}

// like needs to go back only to the last %.
func like(text, pattern []byte) (int64, error) {
	var afterPercent, resumeText []byte
	hasPercent := false
	for len(text) > 0 {
		switch {
		case len(pattern) > 0 && pattern[0] == '%':
			pattern = pattern[1:]
			hasPercent, afterPercent, resumeText = true, pattern, text
		case len(pattern) > 0 && pattern[0] == '_':
			pattern, text = pattern[1:], text[byteOf(text, 1):]
		case len(pattern) > 0 && pattern[0] == text[0]:
			pattern, text = pattern[1:], text[1:]
		case hasPercent:
			resumeText = resumeText[byteOf(resumeText, 1):]
			pattern, text = afterPercent, resumeText
		default:
			return 0, nil
		}
	}
	return truth(len(bytes.TrimLeft(pattern, "%")) == 0), nil
}
