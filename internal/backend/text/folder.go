package text

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/text/tokenize"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
)

// TokenizerFile marks a folder as a text model's.
const TokenizerFile = "tokenizer.json"

const (
	configFile, tokenizerConfigFile = "config.json", "tokenizer_config.json"
	// These are those of sentence-transformers.
	modulesFile  = "modules.json"
	sentenceFile = "sentence_bert_config.json"
	// sentenceFiles also has the names that it once had for other families.
	sentenceFiles = "sentence_*_config.json"
	promptsFile   = "config_sentence_transformers.json"

	// maxLimit is above any real one. A tokenizer that has none writes 1e30.
	maxLimit = 1 << 20
)

// IsSettingsFile holds for those of a repository's files that say how a text is read.
func IsSettingsFile(name string) bool {
	isSentenceFile, _ := path.Match(sentenceFiles, name)
	own := []string{TokenizerFile, tokenizerConfigFile, modulesFile, promptsFile}
	return isSentenceFile || slices.Contains(own, name) || path.Base(name) == configFile
}

// IsSettled holds if no file that the folder lacks could change an embedding.
func IsSettled(folder string, options Options) bool {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	}
	knowsSteps := has(modulesFile) || options.Pooling != "" && options.Normalize != nil
	return knowsSteps && (has(sentenceFile) || options.MaxLength > 0)
}

// settings are what a folder says of its model.
type settings struct {
	// limit is the most tokens of a text.
	limit     int
	truncates bool
	// These are done to a text before the tokenizer has it.
	trims, lowers bool
	// pooling is empty if the folder does not say.
	pooling    string
	normalizes bool
	// These are what only a graph that has them built in can do.
	otherModule  string
	otherPooling []string
	classes      added.Classes
	// dimensions, if not zero, is how many of an embedding's numbers are kept.
	dimensions int
	// prefix is the folder's prompt. poolsPrompt is false if the pooling has to pass over any.
	prefix      string
	poolsPrompt bool
	// needsPair marks a cross-encoder, and activation is what makes a score of its logits.
	needsPair  bool
	activation string
}

func (s settings) prepare(text string) string {
	if s.trims {
		text = strings.TrimSpace(text)
	}
	if s.lowers {
		text = cases.Lower(language.Und).String(text)
	}
	return text
}

// folder reads small JSON files, and keeps the first error. One that is missing has no values.
type folder struct {
	path string
	err  error
}

func (f *folder) read(name string) gjson.Result {
	data, err := os.ReadFile(filepath.Join(f.path, name))
	parsed, isJSON := laxjson.Parse(data)
	if err == nil && !isJSON {
		err = fmt.Errorf("%s is not JSON", name)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		f.err = cmp.Or(f.err, err)
	}
	return parsed
}

func (f *folder) readSentenceFile() gjson.Result {
	names, _ := fs.Glob(os.DirFS(f.path), sentenceFiles)
	if len(names) == 0 || slices.Contains(names, sentenceFile) {
		return f.read(sentenceFile)
	}
	return f.read(names[0])
}

func readSettings(path string, tokenizer *tokenize.Tokenizer, options Options) (s settings, err error) {
	f := &folder{path: path}
	config := f.read(configFile)
	tokenizerConfig := f.read(tokenizerConfigFile)
	sentence := f.readSentenceFile()
	whole := f.read(promptsFile)
	s = settings{
		truncates: *cmp.Or(options.Truncate, new(true)),
		// The versions that name a task strip no text.
		trims:       sentence.Exists() && !sentence.Get("transformer_task").Exists(),
		lowers:      sentence.Get("do_lower_case").Bool(),
		classes:     added.ClassesIn(config),
		dimensions:  limitIn(whole.Get("truncate_dim")),
		poolsPrompt: true,
	}
	s.readModules(f)
	s.activation = cmp.Or(whole.Get("activation_fn").Str, config.Get("sentence_transformers.activation_fn").Str,
		config.Get("sbert_ce_default_activation_function").Str)
	s.needsPair = s.activation != ""
	s.prefix, err = choosePrefix(whole, options)
	if err := cmp.Or(f.err, err, checkKnown(sentenceFile, sentence), checkKnown(promptsFile, whole)); err != nil {
		return s, err
	}
	if tokenizerConfig.Get("truncation_side").Str == "left" && s.truncates {
		return s, fmt.Errorf("%s cuts texts at their start, which is not supported; give %s=false",
			tokenizerConfigFile, setting.Truncate)
	}
	positions := positionsIn(config)
	stated := cmp.Or(limitIn(sentence.Get("max_seq_length")), limitIn(tokenizerConfig.Get("model_max_length")))
	stated = min(stated, cmp.Or(positions, stated))
	s.limit = cmp.Or(options.MaxLength, stated, positions, tokenizer.MaxLength)
	switch specials := tokenizer.Specials(options.IsPair); {
	case s.limit <= specials || s.limit > maxLimit:
		return s, fmt.Errorf("give the most tokens that the model takes with %s, from %d up",
			setting.MaxLength, specials+1)
	case options.MaxLength > positions && positions > 0:
		return s, fmt.Errorf("%s is %d, and the model has only %d positions", setting.MaxLength, s.limit, positions)
	}
	return s, nil
}

// known has the settings of sentence-transformers that are honoured, or that change no output of a graph.
// Where a list is not empty, only those values are.
var known = map[string][]string{
	"max_seq_length": nil, "do_lower_case": nil, "unpad_inputs": nil, "modality_config": nil,
	"model_args": nil, "model_kwargs": nil, "config_args": nil, "config_kwargs": nil,
	"transformer_task":   {"feature-extraction", "sequence-classification"},
	"module_output_name": {"token_embeddings", "scores"},

	"__version__": nil, "prompts": nil, "default_prompt_name": nil, "similarity_fn_name": nil, "truncate_dim": nil,
	"activation_fn": nil, "keep_in_fp32_modules": nil,
	"model_type": {"SentenceTransformer", "CrossEncoder"},
}

func checkKnown(name string, file gjson.Result) (err error) {
	file.ForEach(func(key, value gjson.Result) bool {
		values, isKnown := known[key.Str]
		isUnset := slices.Contains([]string{"null", "{}", "[]"}, value.Get("@ugly").Raw)
		isChat := key.Str == "modality_config" && value.Get("message").Exists()
		if !isUnset && (!isKnown || isChat || values != nil && !slices.Contains(values, value.Str)) {
			err = fmt.Errorf("%s sets %s to %s, which is not supported; use the model through a server",
				name, errtext.Quote(key.Str), errtext.Quote(value.Get("@ugly").Raw))
		}
		return err == nil
	})
	return err
}

// choosePrefix never guesses whether a text is a query or a document.
func choosePrefix(file gjson.Result, options Options) (string, error) {
	prompts := file.Get("prompts").Map()
	names := errtext.List(slices.Sorted(maps.Keys(prompts)))
	name := options.PromptName
	if options.Prompt == "" {
		name = cmp.Or(name, file.Get("default_prompt_name").Str)
	}
	isText := func(p gjson.Result) bool { return p.Str != "" }
	hasAny := slices.ContainsFunc(slices.Collect(maps.Values(prompts)), isText)
	switch {
	case name != "" && !prompts[name].Exists():
		return "", fmt.Errorf("the folder has no prompt %s for %s; it has %s",
			errtext.Quote(name), setting.PromptName, cmp.Or(names, "none"))
	case name == "" && options.Prompt == "" && hasAny:
		return "", fmt.Errorf("the model was trained with a prompt before each text; choose among %s with %s, "+
			"or write your own with %s", names, setting.PromptName, setting.Prompt)
	}
	return prompts[name].Str, nil
}

// limitIn is zero for a value that is none.
func limitIn(value gjson.Result) int {
	if value.Num < 1 || value.Num > maxLimit {
		return 0
	}
	return int(value.Num)
}

// positionsIn is zero if it is not known. RoBERTa and its kin start counting at 2.
func positionsIn(config gjson.Result) int {
	positions := limitIn(config.Get("max_position_embeddings"))
	if slices.Contains([]string{"roberta", "xlm-roberta", "camembert", "mpnet"}, config.Get("model_type").Str) {
		return max(0, positions-2)
	}
	return positions
}

func (s *settings) readModules(f *folder) {
	modules := f.read(modulesFile).Array()
	if len(modules) == 0 {
		s.readPooling(f.read(filepath.Join("1_Pooling", configFile)))
	}
	for _, module := range modules {
		switch kind := path.Ext("." + module.Get("type").Str)[1:]; kind {
		case "Transformer":
		case "Pooling":
			s.readPooling(f.read(filepath.Join(filepath.Base(module.Get("path").Str), configFile)))
		case "Normalize":
			s.normalizes = true
		default:
			s.otherModule = cmp.Or(kind, "nameless")
		}
	}
}

var poolingModes = map[string]string{
	"pooling_mode_mean_tokens": mean, "pooling_mode_cls_token": cls, mean: mean, cls: cls,
}

// readPooling takes a flag for each mode, or the name of one.
func (s *settings) readPooling(config gjson.Result) {
	s.poolsPrompt = config.Get("include_prompt").Type != gjson.False
	var modes []string
	config.ForEach(func(key, value gjson.Result) bool {
		if key.Str == "pooling_mode" {
			modes = append(modes, value.String())
		} else if strings.HasPrefix(key.Str, "pooling_mode_") && value.Bool() {
			modes = append(modes, key.Str)
		}
		return true
	})
	if len(modes) == 1 && poolingModes[modes[0]] != "" {
		s.pooling = poolingModes[modes[0]]
	} else {
		s.otherPooling = modes
	}
}
