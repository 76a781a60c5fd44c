package tokenize

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

// The ids themselves are compared with Python's in integration/real.

func fileWith(t *testing.T, part, value string) []byte {
	file := map[string]json.RawMessage{
		"pre_tokenizer":  []byte(`{"type":"BertPreTokenizer"}`),
		"post_processor": []byte(`{"type":"BertProcessing","cls":["[CLS]",8],"sep":["[SEP]",9]}`),
		"model": []byte(`{"type":"WordPiece","unk_token":"?","continuing_subword_prefix":"##",` +
			`"max_input_chars_per_word":9,"vocab":{"?":0,"a":1,"##b":2}}`),
	}
	file[part] = []byte(value)
	data, err := json.Marshal(file)
	testkit.Must(t, err)
	return data
}

func TestACutTextKeepsItsSpecialTokens(t *testing.T) {
	tokenizer, err := Load(fileWith(t, "normalizer", "null"))
	testkit.Must(t, err)
	for limit, want := range map[int]string{4: "{[8 1 1 9] [0 0 0 0] true}", 5: "{[8 1 1 2 9] [0 0 0 0 0] false}"} {
		testkit.Equal(t, "ids, types, and whether they are cut", fmt.Sprint(tokenizer.Encode("a ab", limit)), want)
	}
}

func TestWhatWasNotComparedIsRefusedByName(t *testing.T) {
	for _, c := range [][3]string{
		{"normalizer", `{"type":"Sequence","normalizers":[{"type":"Nmt"}]}`, "normalizer Nmt"},
		{"normalizer", `{"type":"Replace","pattern":{"Regex":"a+"},"content":""}`, `"a+"`},
		{"normalizer", `{"type":"Precompiled","precompiled_charsmap":"////////////"}`, "damaged"},
		{"pre_tokenizer", `{"type":"Split"}`, "Split"},
		{"pre_tokenizer", `{"type":"Metaspace","replacement":"_","prepend_scheme":"first"}`, "first"},
		{"pre_tokenizer", `{"type":"ByteLevel","use_regex":false}`, "use_regex"},
		{"pre_tokenizer", `null`, "pre_tokenizer null"},
		{"post_processor", `{"type":"Sequence"}`, "post_processor Sequence"},
		{"model", `{"type":"WordLevel"}`, "model WordLevel"},
		{"model", `{"type":"BPE","byte_fallback":true}`, "byte_fallback"},
		{"model", `{"type":"BPE","end_of_word_suffix":"</w>"}`, "end_of_word_suffix"},
		{"added_tokens", `[{"content":"a","single_word":true}]`, "single_word"},
	} {
		_, err := Load(fileWith(t, c[0], c[1]))
		testkit.WantError(t, err, c[2])
	}
}
