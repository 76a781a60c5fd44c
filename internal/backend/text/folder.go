package text

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/tokenize"
	"github.com/volley-inference/volley/model"
)

// TokenizerFile marks a folder as a text model's.
const TokenizerFile = "tokenizer.json"

const (
	configFile, tokenizerConfigFile = "config.json", "tokenizer_config.json"
	// These are those of sentence-transformers.
	modulesFile  = "modules.json"
	sentenceFile = "sentence_bert_config.json"
	promptsFile  = "config_sentence_transformers.json"

	// maxLimit is above any real one. A tokenizer that has none writes 1e30.
	maxLimit = 1 << 20
)

var usualGraphs = []string{"model.onnx", "onnx/model.onnx"}

// GraphIn chooses the ONNX file among a folder's, whose names have slashes. It is empty if there
// is none, or no telling.
func GraphIn(names []string) string {
	graphs := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return path.Ext(name) != ".onnx" })
	for _, usual := range usualGraphs {
		if slices.Contains(graphs, usual) {
			return usual
		}
	}
	if len(graphs) == 1 {
		return graphs[0]
	}
	return ""
}

// NeededOf picks the files of a repository that its model needs.
func NeededOf(names []string) (needed []string, err error) {
	graph := GraphIn(names)
	// A cache may hold only a quantized copy.
	if !slices.Contains(usualGraphs, graph) || !slices.Contains(names, TokenizerFile) {
		return nil, fmt.Errorf("it needs a %s and a model.onnx; choose a repository that has them, "+
			"or export the model with optimum-cli export onnx", TokenizerFile)
	}
	own := []string{TokenizerFile, tokenizerConfigFile, modulesFile, sentenceFile, promptsFile}
	for _, name := range names {
		// A large graph has its weights in model.onnx_data.
		if slices.Contains(own, name) || path.Base(name) == configFile || strings.HasPrefix(name, graph) {
			needed = append(needed, name)
		}
	}
	return needed, nil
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

func readSettings(path string, tokenizer *tokenize.Tokenizer, options Options) (s settings, err error) {
	f := &folder{path: path}
	config := f.read(configFile)
	tokenizerConfig := f.read(tokenizerConfigFile)
	sentence := f.read(sentenceFile)
	s = settings{
		truncates: *cmp.Or(options.Truncate, new(true)),
		trims:     sentence.Exists(),
		lowers:    sentence.Get("do_lower_case").Bool(),
		classes:   classesIn(config),
	}
	s.readModules(f)
	prompt := f.read(promptsFile).Get("default_prompt_name").Str

	positions := positionsIn(config)
	stated := cmp.Or(limitIn(sentence.Get("max_seq_length")), limitIn(tokenizerConfig.Get("model_max_length")))
	stated = min(stated, cmp.Or(positions, stated))
	s.limit = cmp.Or(options.MaxLength, stated, positions, tokenizer.MaxLength)
	switch {
	case f.err != nil:
		return s, f.err
	case prompt != "":
		return s, fmt.Errorf("%s puts the prompt %q before each text, which is not supported", promptsFile, prompt)
	case tokenizerConfig.Get("truncation_side").Str == "left" && s.truncates:
		return s, fmt.Errorf("%s cuts texts at their start, which is not supported; give %s=false",
			tokenizerConfigFile, setting.Truncate)
	case s.limit <= tokenizer.Specials() || s.limit > maxLimit:
		return s, fmt.Errorf("give the most tokens that the model takes with %s, from %d up",
			setting.MaxLength, tokenizer.Specials()+1)
	case options.MaxLength > positions && positions > 0:
		return s, fmt.Errorf("%s is %d, and the model has only %d positions", setting.MaxLength, s.limit, positions)
	}
	return s, nil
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

func classesIn(config gjson.Result) (classes added.Classes) {
	labels := config.Get("id2label").Map()
	if kind := config.Get("problem_type").Str; kind != "" && kind != "single_label_classification" {
		return added.Classes{WhyNone: "its problem_type is " + kind}
	}
	if len(labels) == 1 {
		return added.Classes{WhyNone: "it gives one score"}
	}
	for id := range len(labels) {
		classes.Type = model.Text
		classes.Names = append(classes.Names, labels[strconv.Itoa(id)].Str)
	}
	return classes
}
