package lightgbm

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// features needs the trees to have been checked.
func (f *modelFile) features(count int, listed []string) (features []model.Feature, err error) {
	names := strings.Split(f.header["feature_names"], " ")
	infos := strings.Fields(f.header["feature_infos"])
	if len(names) != count || len(infos) != count {
		return nil, errors.New("its list of features is damaged")
	}
	declared := strings.Split(f.categoricalFeatures, ",")
	var trained []seen
	for i, name := range names {
		trained = append(trained, parseSeen(name, infos[i], slices.Contains(declared, strconv.Itoa(i))))
		feature := model.Feature{Name: name, UnknownIsNull: true, Categorical: trained[i].isCategorical}
		if name == "Column_"+strconv.Itoa(i) {
			feature.Name = ""
		}
		features = append(features, feature)
	}
	lists, err := f.pandasCategories()
	if err != nil || len(lists) == 0 {
		return features, err
	}
	noteThresholds(trained, f.trees)
	return features, giveLists(features, trained, lists, listed)
}

func (f *modelFile) pandasCategories() (lists []categoryList, err error) {
	stored, isValid := laxjson.Parse([]byte(f.pandas))
	if f.pandas != "" && !isValid {
		return nil, errors.New("its pandas_categorical line is damaged or cut short")
	}
	for _, values := range stored.Array() {
		list := categoryList{areNumbers: true}
		for _, value := range values.Array() {
			name := value.Str
			if value.Type == gjson.String {
				list.areNumbers = false
			} else {
				parsed, _ := number.Parse([]byte(laxjson.Raw(value)))
				name = parsed.Canonical().String()
			}
			list.names = append(list.names, name)
		}
		lists = append(lists, list)
	}
	return lists, nil
}
