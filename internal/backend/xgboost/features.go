package xgboost

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// features also returns notes on categories that the user has to supply.
func (f *modelFile) features(stored []categoriesFile) (features []model.Feature, notes []string, err error) {
	count := f.Learner.Parameters.Features
	names := f.Learner.FeatureNames
	types := f.Learner.FeatureTypes
	for _, length := range []int{len(names), len(types), len(stored)} {
		if length != 0 && length != count {
			return nil, nil, fmt.Errorf("it is damaged: it describes %d of its %d features", length, count)
		}
	}
	features = make([]model.Feature, count)
	for i := range features {
		feature := &features[i]
		if len(names) > 0 {
			feature.Name = names[i]
		}
		feature.Categorical = len(types) > 0 && types[i] == "c"
		if !feature.Categorical {
			continue
		}
		if len(stored) > 0 {
			feature.NumericCategories = stored[i].Offsets == nil
			feature.Categories, err = stored[i].names()
			if err != nil {
				return nil, nil, fmt.Errorf("feature %q: %w", feature.Name, err)
			}
		}
		// These versions cut the names by characters but store them as bytes, which
		// shifts every later name. A shifted one may even be another's.
		if f.before(3, 4) && slices.ContainsFunc(feature.Categories, hasNonASCII) {
			feature.Categories = nil
			notes = append(notes, fmt.Sprintf("XGBoost %s garbles categories that are not ASCII, "+
				"so those of %q are ignored: train with 3.4 or later, or list them as categories: under %s",
				f.version(), feature.Name, setting.Inputs))
		} else if len(feature.Categories) == 0 {
			notes = append(notes, fmt.Sprintf("the model does not store the categories of feature %d, %q, "+
				"so its column must hold their codes, unless you list them as categories: under %s",
				i, feature.Name, setting.Inputs))
		}
	}
	return features, notes, nil
}

func hasNonASCII(name string) bool {
	return slices.ContainsFunc([]byte(name), func(b byte) bool { return b >= utf8.RuneSelf })
}

func (c categoriesFile) names() ([]string, error) {
	var names []string
	if c.Offsets == nil {
		for _, value := range c.Values {
			names = append(names, strconv.FormatInt(value, 10))
		}
		return names, nil
	}
	text := make([]byte, len(c.Values))
	for i, value := range c.Values {
		text[i] = byte(value)
	}
	for i := 1; i < len(c.Offsets); i++ {
		from, to := c.Offsets[i-1], c.Offsets[i]
		if from < 0 || to < from || to > len(text) {
			return nil, errors.New("its categories are damaged")
		}
		names = append(names, string(text[from:to]))
	}
	return names, nil
}
