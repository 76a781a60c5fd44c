// Package tokenize gives the token ids that Hugging Face's tokenizers gives for a tokenizer.json.
// It takes only the parts that its tests compare with that, and refuses any other by name.
//
// WordPiece and SentencePiece's character map come from sugarme/tokenizer. Its other parts
// give other ids than Python does, as do those of gomlx/go-huggingface.
package tokenize

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

const (
	// The cache is of words, most of which come again and again.
	maxCachedWords, maxCachedWordBytes = 1 << 16, 64
)

// Tokenizer is safe for concurrent use.
type Tokenizer struct {
	// These are found in the text before it is normalized, and after.
	addedFirst, addedLater addedTokens
	normalize              normalizer
	split                  splitter
	model                  wordModel
	single, pair           frame
	// MaxLength is the file's own, or zero.
	MaxLength int

	cache  sync.Map
	cached atomic.Int64
}

// wordModel cuts one word into tokens.
type wordModel func(word string) []int64

// Load reads a tokenizer.json. Its padding and truncation are not applied.
func Load(data []byte) (t *Tokenizer, err error) {
	if !gjson.ValidBytes(data) {
		return nil, errors.New("it is not JSON")
	}
	file := gjson.ParseBytes(data).Map()
	t = &Tokenizer{MaxLength: int(file["truncation"].Get("max_length").Int())}
	t.normalize, err = newNormalizer(file["normalizer"])
	if err != nil {
		return nil, err
	}
	t.split, err = newSplitter(file["pre_tokenizer"])
	if err != nil {
		return nil, err
	}
	t.model, err = newModel(file["model"].Map())
	if err != nil {
		return nil, err
	}
	t.single, t.pair, err = readFrames(file["post_processor"])
	return t, cmp.Or(err, t.readAdded(file["added_tokens"]))
}

func unsupported(part, name string) error {
	return fmt.Errorf("its %s %s is not supported, as it has not been shown to give Python's tokens", part, name)
}

// Specials is the number of tokens that go around any text, or any pair.
func (t *Tokenizer) Specials(isPair bool) int {
	if isPair {
		return len(t.pair.around(nil, nil).IDs)
	}
	return len(t.single.around(nil).IDs)
}

// Encoding is what a model is fed.
type Encoding struct {
	// Types say of each token which text of a pair it belongs to, for the models that are told.
	IDs, Types []int64
	IsCut      bool
}

// Encode gives at most so many ids, which have to be more than the Specials. They are
// those of the text's start if it is cut.
func (t *Tokenizer) Encode(text string, limit int) Encoding {
	room := limit - t.Specials(false)
	ids := t.upTo(text, room+1)
	e := t.single.around(ids[:min(room, len(ids))])
	e.IsCut = len(ids) > room
	return e
}

// EncodePair cuts the longer text first. If both are too long, the longer gets the odd token.
func (t *Tokenizer) EncodePair(first, second string, limit int) Encoding {
	room := limit - t.Specials(true)
	a, b := t.upTo(first, math.MaxInt), t.upTo(second, math.MaxInt)
	isCut := len(a)+len(b) > room
	shorter, longer := &a, &b
	if len(a) > len(b) {
		shorter, longer = &b, &a
	}
	if isCut {
		*shorter = (*shorter)[:min(len(*shorter), room/2)]
		*longer = (*longer)[:room-len(*shorter)]
	}
	e := t.pair.around(a, b)
	e.IsCut = isCut
	return e
}

// upTo stops at the word with which it has so many.
func (t *Tokenizer) upTo(text string, enough int) (ids []int64) {
	for next := range t.tokens(text) {
		ids = append(ids, next...)
		if len(ids) >= enough {
			break
		}
	}
	return ids
}

// tokens yields those of one word at a time.
func (t *Tokenizer) tokens(text string) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		for raw, id := range t.addedFirst.split(text) {
			if id != noID && !yield([]int64{id}) {
				return
			}
			for normal, id := range t.addedLater.split(t.normalize(raw)) {
				if id != noID && !yield([]int64{id}) {
					return
				}
				if normal != "" && !t.split(normal, func(word string) bool { return yield(t.ofWord(word)) }) {
					return
				}
			}
		}
	}
}

func (t *Tokenizer) ofWord(word string) []int64 {
	if ids, isKnown := t.cache.Load(word); isKnown {
		return ids.([]int64)
	}
	ids := t.model(word)
	if len(word) <= maxCachedWordBytes && t.cached.Add(1) <= maxCachedWords {
		t.cache.Store(strings.Clone(word), ids)
	}
	return ids
}
