package tokenize

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/sugarme/tokenizer/model/wordpiece"
	"github.com/sugarme/tokenizer/util"
	"github.com/tidwall/gjson"
)

// newModel also takes the older files, which do not name its type.
func newModel(part map[string]gjson.Result) (wordModel, error) {
	switch kind := part["type"].Str; {
	case part["byte_fallback"].Bool():
		return nil, unsupported("model", kind+" with byte_fallback")
	case kind == "BPE", kind == "" && part["merges"].Exists():
		return newBPE(part)
	case kind == "Unigram", kind == "" && part["vocab"].IsArray():
		return newUnigram(part)
	case kind == "WordPiece", kind == "" && part["max_input_chars_per_word"].Exists():
		return newWordPiece(part)
	default:
		return nil, unsupported("model", cmp.Or(kind, "with no type"))
	}
}

func readVocabulary(object gjson.Result) map[string]int {
	ids := map[string]int{}
	object.ForEach(func(token, id gjson.Result) bool {
		ids[token.Str] = int(id.Int())
		return true
	})
	return ids
}

func newWordPiece(part map[string]gjson.Result) (wordModel, error) {
	if prefix := part["continuing_subword_prefix"].Str; prefix != "##" {
		return nil, unsupported("model", "WordPiece with the prefix "+strconv.Quote(prefix))
	}
	vocabulary := readVocabulary(part["vocab"])
	unknown := part["unk_token"].Str
	if _, isThere := vocabulary[unknown]; !isThere {
		return nil, errors.New("its vocabulary lacks the unk_token")
	}
	pieces, err := wordpiece.New(vocabulary, util.NewParams(map[string]any{
		"unk_token":                unknown,
		"max_input_chars_per_word": int(part["max_input_chars_per_word"].Int()),
	}))
	return func(word string) (ids []int64) {
		// It fails only for want of the unknown token.
		tokens, _ := pieces.Tokenize(word)
		for _, token := range tokens {
			ids = append(ids, int64(token.Id))
		}
		return ids
	}, err
}
