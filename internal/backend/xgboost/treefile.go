package xgboost

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
)

// treeFile is one tree as it is saved. Most lists have an entry for each node.
type treeFile struct {
	left, right, features, splitTypes []int
	conditions, covers                []float32
	defaultLeft                       []bool

	categories, categoryNodes, categoryStart, categoryCount []int

	leafSize int64
}

func (t *treeFile) UnmarshalJSON(text []byte) error { return t.read(gjson.ParseBytes(text)) }

// read takes the lists apart itself, as encoding/json would need a twentieth of a short job's time.
func (t *treeFile) read(tree gjson.Result) error {
	saved := tree.Map()
	t.leafSize = saved["tree_param"].Get("size_leaf_vector").Int()
	return errors.Join(
		readList(&t.left, saved, "left_children", strconv.Atoi),
		readList(&t.right, saved, "right_children", strconv.Atoi),
		readList(&t.features, saved, "split_indices", strconv.Atoi),
		readList(&t.splitTypes, saved, "split_type", strconv.Atoi),
		readList(&t.conditions, saved, "split_conditions", laxjson.ParseFloat32),
		readList(&t.covers, saved, "sum_hessian", laxjson.ParseFloat32),
		readList(&t.defaultLeft, saved, "default_left", strconv.ParseBool),
		readList(&t.categories, saved, "categories", strconv.Atoi),
		readList(&t.categoryNodes, saved, "categories_nodes", strconv.Atoi),
		readList(&t.categoryStart, saved, "categories_segments", strconv.Atoi),
		readList(&t.categoryCount, saved, "categories_sizes", strconv.Atoi),
	)
}

func readList[T any](list *[]T, saved map[string]gjson.Result, key string, parse func(string) (T, error)) error {
	items := strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(saved[key].Raw, "["), "]"))
	if items == "" {
		return nil
	}
	*list = make([]T, 0, strings.Count(items, ",")+1)
	for item := range strings.SplitSeq(items, ",") {
		value, err := parse(strings.TrimSpace(item))
		if err != nil {
			return fmt.Errorf("entry %d of a tree's %s is no number of its kind", len(*list)+1, key)
		}
		*list = append(*list, value)
	}
	return nil
}
