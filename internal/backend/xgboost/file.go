package xgboost

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/engine/parallel"
	"github.com/volley-inference/volley/internal/format/laxjson"
)

// modelFile is the part of a saved model that decides its predictions.
type modelFile struct {
	Version []int
	Learner struct {
		Attributes   map[string]string
		FeatureNames []string `json:"feature_names"`
		FeatureTypes []string `json:"feature_types"`
		Booster      booster  `json:"gradient_booster"`
		Objective    struct{ Name string }
		Parameters   struct {
			BaseScore string `json:"base_score"`
			Features  int    `json:"num_feature,string"`
			Classes   int    `json:"num_class,string"`
			Targets   int    `json:"num_target,string"`
		} `json:"learner_model_param"`
	}
}

type booster struct {
	Name  string
	Model ensemble
	// A "dart" booster wraps a "gbtree" one, and weights its trees.
	Inner   *booster          `json:"gbtree"`
	Weights []laxjson.Float32 `json:"weight_drop"`
}

type ensemble struct {
	Trees      []treeFile
	Outputs    []int             `json:"tree_info"`
	Weights    []laxjson.Float32 `json:"weight_drop"`
	RoundStart []int             `json:"iteration_indptr"`
	Parameters struct {
		ParallelTrees int `json:"num_parallel_tree,string"`
	} `json:"gbtree_model_param"`
	Categories struct {
		Features []categoriesFile `json:"enc"`
	} `json:"cats"`
}

// categoriesFile holds integers, or the bytes of names and where each starts.
type categoriesFile struct {
	Offsets []int
	Values  []int64
}

const howToSave = `save it with XGBoost 1.7 or later: booster.save_model("model.json")`

func parseFile(data []byte) (*modelFile, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case bytes.HasPrefix(data, []byte("[")) || bytes.HasPrefix(data, []byte("booster[")):
		return nil, errors.New("it is a dump, which lacks the objective and base score; " + howToSave)
	case !bytes.HasPrefix(data, []byte("{")):
		return nil, errors.New("it is neither XGBoost JSON nor UBJSON, nor a LightGBM text model, " +
			"nor named .onnx, .joblib, .pkl, .skops or .cbm; " +
			"if it is XGBoost's old binary format, " + howToSave)
	}
	var file modelFile
	var err error
	// In UBJSON, the type of a key's length follows the brace.
	if len(data) > 1 && bytes.IndexByte([]byte("iUIlL"), data[1]) >= 0 {
		data, err = ubjsonToText(data)
	}
	if err == nil {
		err = file.unmarshal(data)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is damaged, or no XGBoost model: %w", err)
	case file.Learner.Booster.Name == "" || len(file.Version) != 3:
		return nil, errors.New("it holds no XGBoost model; " + howToSave)
	case file.before(1, 7):
		return nil, fmt.Errorf("it was saved by XGBoost %s; load it and %s", file.version(), howToSave)
	}
	return &file, nil
}

// unmarshal reads the trees side by side, as they are nearly all of the file.
func (f *modelFile) unmarshal(data []byte) error {
	list := gjson.GetBytes(data, "learner.gradient_booster.model.trees")
	if !list.IsArray() {
		return laxjson.Unmarshal(data, f)
	}
	rest := slices.Concat(data[:list.Index], []byte("[]"), data[list.Index+len(list.Raw):])
	if err := laxjson.Unmarshal(rest, f); err != nil {
		return err
	}
	texts := list.Array()
	trees := make([]treeFile, len(texts))
	f.Learner.Booster.Model.Trees = trees
	return parallel.Each(len(trees), func(i int) error { return trees[i].read(texts[i]) })
}

func (f *modelFile) before(major, minor int) bool {
	return slices.Compare(f.Version, []int{major, minor}) < 0
}

func (f *modelFile) version() string {
	return fmt.Sprintf("%d.%d.%d", f.Version[0], f.Version[1], f.Version[2])
}
