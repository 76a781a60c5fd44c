package tokenize

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// splitter yields the words of a text that is not empty, and reports whether yield wanted all.
type splitter func(text string, yield func(word string) bool) bool

func newSplitter(part gjson.Result) (splitter, error) {
	switch kind := part.Get("type").Str; {
	case kind == "BertPreTokenizer":
		return within(atSpaces, isolating(isPunctuation)), nil
	case kind == "WhitespaceSplit":
		return atSpaces, nil
	case kind == "Digits" && part.Get("individual_digits").Bool():
		return isolating(unicode.IsNumber), nil
	case kind == "ByteLevel" && part.Get("use_regex").Type != gjson.False:
		return newByteLevel(part.Get("add_prefix_space").Bool()), nil
	case kind == "Metaspace":
		return newMetaspace(part)
	case kind == "Sequence":
		return newSequence(part.Get("pretokenizers").Array())
	default:
		return nil, unsupported("pre_tokenizer", cmp.Or(part.Get("@ugly").Raw, "null"))
	}
}

func newSequence(parts []gjson.Result) (splitter, error) {
	all := func(text string, yield func(string) bool) bool { return yield(text) }
	for _, part := range parts {
		next, err := newSplitter(part)
		if err != nil {
			return nil, err
		}
		all = within(all, next)
	}
	return all, nil
}

// within has the second split each word of the first.
func within(first, second splitter) splitter {
	return func(text string, yield func(string) bool) bool {
		return first(text, func(word string) bool { return second(word, yield) })
	}
}

func atSpaces(text string, yield func(string) bool) bool {
	for word := range strings.FieldsSeq(text) {
		if !yield(word) {
			return false
		}
	}
	return true
}

// isolating makes a word of each such character, and of what lies between them.
func isolating(isAlone func(rune) bool) splitter {
	return func(text string, yield func(string) bool) bool {
		for text != "" {
			end := strings.IndexFunc(text, isAlone)
			if end < 0 {
				end = len(text)
			} else if end == 0 {
				_, end = utf8.DecodeRuneInString(text)
			}
			if !yield(text[:end]) {
				return false
			}
			text = text[end:]
		}
		return true
	}
}

// newMetaspace starts each word with a mark that stands for its space.
func newMetaspace(part gjson.Result) (splitter, error) {
	mark := part.Get("replacement").Str
	isPlain := cmp.Or(part.Get("prepend_scheme").Str, "always") == "always" &&
		part.Get("add_prefix_space").Type != gjson.False && part.Get("split").Type != gjson.False
	if !isPlain || mark == "" {
		return nil, unsupported("pre_tokenizer", part.Get("@ugly").Raw)
	}
	return func(text string, yield func(string) bool) bool {
		text = strings.TrimPrefix(strings.ReplaceAll(text, " ", mark), mark)
		for word := range strings.SplitSeq(text, mark) {
			if !yield(mark + word) {
				return false
			}
		}
		return true
	}, nil
}
