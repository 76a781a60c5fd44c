package lightgbm

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/model"
)

func (f *modelFile) features(count int, listed []string) (features []model.Feature, err error) {
	names := strings.Split(f.header["feature_names"], " ")
	infos := strings.Fields(f.header["feature_infos"])
	if len(names) != count || len(infos) != count {
		return nil, errors.New("its list of features is damaged")
	}
	declared := strings.Split(f.categoricalFeatures, ",")
	var categorical []int
	for i, name := range names {
		feature := model.Feature{Name: name, UnknownIsNull: true}
		if name == "Column_"+strconv.Itoa(i) {
			feature.Name = ""
		}
		feature.Categorical = infos[i] != "none" && infos[i][0] != '[' || slices.Contains(declared, strconv.Itoa(i))
		if feature.Categorical {
			categorical = append(categorical, i)
		}
		features = append(features, feature)
	}
	lists, err := f.pandasCategories()
	if err != nil {
		return nil, err
	}
	first, last := match(lists, infos, categorical)
	listed = slices.Clone(listed)
	for i, list := range lists {
		if first != nil && first[i] == last[i] {
			features[first[i]].Categorical = true
			features[first[i]].Categories = list
			listed = slices.DeleteFunc(listed, func(name string) bool { return name == names[first[i]] })
		}
	}
	for i, list := range lists {
		if first != nil && first[i] == last[i] || areOwnCodes(list) {
			continue
		}
		var candidates []string
		for at, feature := range features {
			couldFit := first == nil || first[i] <= at && at <= last[i] && holdsCodes(infos[at], len(list))
			if feature.Categories == nil && couldFit {
				candidates = append(candidates, names[at])
			}
		}
		// Read as numbers, integer categories would give wrong scores in silence.
		at := slices.IndexFunc(candidates, func(name string) bool { return slices.Contains(listed, name) })
		if at < 0 {
			return nil, fmt.Errorf("it does not say which of the features %s has the categories %s, "+
				"as happens with an ordered pandas categorical; "+
				"say it in the config, as in inputs: {FEATURE: {categories: [...]}}",
				errtext.List(candidates), errtext.List(list))
		}
		listed = slices.DeleteFunc(listed, func(name string) bool { return name == candidates[at] })
	}
	return features, nil
}

func areOwnCodes(categories []string) bool {
	for code, category := range categories {
		if category != strconv.Itoa(code) {
			return false
		}
	}
	return true
}

func (f *modelFile) pandasCategories() ([][]string, error) {
	var lists [][]json.RawMessage
	if f.pandas != "" && json.Unmarshal([]byte(f.pandas), &lists) != nil {
		return nil, errors.New("its pandas_categorical line is damaged or cut short")
	}
	categories := make([][]string, len(lists))
	for i, list := range lists {
		for _, value := range list {
			var text string
			if json.Unmarshal(value, &text) != nil {
				text = strings.NewReplacer("true", "1", "false", "0").Replace(strings.TrimSuffix(string(value), ".0"))
			}
			categories[i] = append(categories[i], text)
		}
	}
	return categories, nil
}

// match finds the earliest and the latest feature that each list can belong to.
// The lists are those of the frame's categorical columns, in order. But an
// ordered one is trained as numbers, and integers can be categorical with no list.
func match(lists [][]string, infos []string, categorical []int) (first, last []int) {
	everyFeature := make([]int, len(infos))
	for i := range everyFeature {
		everyFeature[i] = i
	}
	for _, candidates := range [][]int{categorical, everyFeature} {
		first = assign(lists, infos, candidates)
		if first != nil {
			reversedLists := slices.Clone(lists)
			reversed := slices.Clone(candidates)
			slices.Reverse(reversedLists)
			slices.Reverse(reversed)
			last = assign(reversedLists, infos, reversed)
			slices.Reverse(last)
			return first, last
		}
	}
	return nil, nil
}

func assign(lists [][]string, infos []string, candidates []int) []int {
	features := []int{}
	for _, list := range lists {
		at := slices.IndexFunc(candidates, func(feature int) bool { return holdsCodes(infos[feature], len(list)) })
		if at < 0 {
			return nil
		}
		features = append(features, candidates[at])
		candidates = candidates[at+1:]
	}
	return features
}

// holdsCodes reads "[0:2]" or "-1:0:2:1", the values that training saw.
func holdsCodes(info string, count int) bool {
	for value := range strings.SplitSeq(strings.Trim(info, "[]"), ":") {
		if code, err := strconv.Atoi(value); info != "none" && (err != nil || code < -1 || code >= count) {
			return false
		}
	}
	return true
}
