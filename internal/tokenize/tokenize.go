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
	"slices"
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
	// before and after go around every text.
	before, after []int64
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
	return t, cmp.Or(t.readAdded(file["added_tokens"]), t.readFrame(file["post_processor"]))
}

func unsupported(part, name string) error {
	return fmt.Errorf("its %s %s is not supported, as it has not been shown to give Python's tokens", part, name)
}

// Specials is the number of tokens that any text gets.
func (t *Tokenizer) Specials() int { return len(t.before) + len(t.after) }

// Encode returns at most so many ids, which have to be more than the Specials. They are
// those of the text's start if it is cut.
func (t *Tokenizer) Encode(text string, limit int) (ids []int64, isCut bool) {
	room := limit - len(t.after)
	ids = slices.Clone(t.before)
	for next := range t.tokens(text) {
		ids = append(ids, next...)
		if len(ids) > room {
			return append(ids[:room], t.after...), true
		}
	}
	return append(ids, t.after...), false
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

// readFrame finds the special tokens that go around a single text.
func (t *Tokenizer) readFrame(processor gjson.Result) error {
	switch kind := processor.Get("type").Str; kind {
	case "", "ByteLevel":
	case "BertProcessing", "RobertaProcessing":
		t.before = []int64{processor.Get("cls.1").Int()}
		t.after = []int64{processor.Get("sep.1").Int()}
	case "TemplateProcessing":
		return t.readTemplate(processor)
	default:
		return unsupported("post_processor", kind)
	}
	return nil
}

func (t *Tokenizer) readTemplate(processor gjson.Result) error {
	side := &t.before
	for _, piece := range processor.Get("single").Array() {
		if piece.Get("*.type_id").Int() != 0 {
			return unsupported("post_processor", "with a type_id other than 0")
		}
		if piece.Get("Sequence").Exists() {
			side = &t.after
			continue
		}
		special := processor.Get("special_tokens").Map()[piece.Get("SpecialToken.id").Str]
		for _, id := range special.Get("ids").Array() {
			*side = append(*side, id.Int())
		}
	}
	return nil
}
