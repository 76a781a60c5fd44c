package tokenize

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// noID goes with a piece of plain text.
const noID = -1

// addedToken is found in a text as it stands, and never cut.
type addedToken struct {
	content string
	id      int64
	// These take the space on that side with it.
	stripsLeft, stripsRight bool
}

// addedTokens has them by their first byte, the longest first.
type addedTokens [256][]addedToken

func (t *Tokenizer) readAdded(list gjson.Result) error {
	for _, entry := range list.Array() {
		if entry.Get("single_word").Bool() {
			return unsupported("added token", "with single_word")
		}
		token := addedToken{
			content:     entry.Get("content").Str,
			id:          entry.Get("id").Int(),
			stripsLeft:  entry.Get("lstrip").Bool(),
			stripsRight: entry.Get("rstrip").Bool(),
		}
		if entry.Get("normalized").Bool() {
			token.content = t.normalize(token.content)
			t.addedLater.add(token)
		} else {
			t.addedFirst.add(token)
		}
	}
	return nil
}

func (all *addedTokens) add(token addedToken) {
	if token.content == "" {
		return
	}
	alike := &all[token.content[0]]
	*alike = append(*alike, token)
	slices.SortStableFunc(*alike, func(a, b addedToken) int { return len(b.content) - len(a.content) })
}

// split yields plain text with noID, and each added token's id with no text.
func (all *addedTokens) split(text string) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for rest := text; rest != ""; {
			at, token := all.first(rest)
			if token == nil {
				yield(rest, noID)
				return
			}
			plain := rest[:at]
			rest = rest[at+len(token.content):]
			if token.stripsLeft {
				plain = strings.TrimRightFunc(plain, unicode.IsSpace)
			}
			if token.stripsRight {
				rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
			}
			if !yield(plain, noID) || !yield("", token.id) {
				return
			}
		}
	}
}

func (all *addedTokens) first(text string) (at int, token *addedToken) {
	for at := range len(text) {
		alike := all[text[at]]
		for i := range alike {
			if strings.HasPrefix(text[at:], alike[i].content) {
				return at, &alike[i]
			}
		}
	}
	return 0, nil
}
