package xgboost

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/volley-inference/volley/internal/backend/trees"
	"github.com/volley-inference/volley/internal/config/setting"
)

func (b *booster) ensemble() (*ensemble, error) {
	switch {
	case b.Name == "gbtree":
		return &b.Model, nil
	case b.Name == "dart" && b.Inner != nil:
		if b.Weights != nil {
			b.Inner.Model.Weights = b.Weights
		}
		return &b.Inner.Model, nil
	}
	return nil, fmt.Errorf("its booster, %q, is not supported; gbtree and dart are", b.Name)
}

// treesInUse follows the interface that saved the model. After early stopping,
// scikit-learn's predicts with the best round, and Booster.predict with all.
func (f *modelFile) treesInUse(e *ensemble, outputs int, choice Trees) (count int, note string, err error) {
	all := len(e.Trees)
	best, stopped := f.Learner.Attributes["best_iteration"]
	if !stopped {
		if choice == BestTrees {
			return 0, "", fmt.Errorf("%s best needs a model that was trained with early stopping", setting.Trees)
		}
		return all, "", nil
	}
	round, err := strconv.Atoi(best)
	if err != nil || round < 0 {
		return 0, "", fmt.Errorf("its best_iteration, %q, is damaged", best)
	}
	count = all
	switch {
	case round < len(e.RoundStart)-1:
		count = e.RoundStart[round+1]
	case len(e.RoundStart) == 0 && round < all:
		count = (round + 1) * outputs * min(max(1, e.Parameters.ParallelTrees), all)
	}
	count = max(0, min(count, all))

	_, bySklearn := f.Learner.Attributes["scikit_learn"]
	if choice == BestTrees || choice == "" && bySklearn {
		return count, fmt.Sprintf(
			"using the first %d of %d trees, up to best_iteration %d, as scikit-learn's predict does; %s all uses all",
			count, all, round, setting.Trees), nil
	}
	return all, fmt.Sprintf(
		"using all %d trees, as Booster.predict does; %s best uses the first %d, up to best_iteration %d",
		all, setting.Trees, count, round), nil
}

func (e *ensemble) convert(count int) ([]trees.Tree, error) {
	if len(e.Outputs) != len(e.Trees) {
		return nil, fmt.Errorf("it is damaged: tree_info has %d entries for %d trees", len(e.Outputs), len(e.Trees))
	}
	converted := make([]trees.Tree, count)
	for i := range converted {
		if e.Trees[i].leafSize > 1 {
			return nil, errors.New(
				`multi_strategy "multi_output_tree" is not supported; train with "one_output_per_tree"`)
		}
		weight := float32(1)
		if i < len(e.Weights) {
			weight = float32(e.Weights[i])
		}
		nodes, ok := e.Trees[i].nodes(weight)
		if !ok {
			return nil, fmt.Errorf("tree %d is damaged: its lists do not agree", i)
		}
		converted[i] = trees.Tree{Output: e.Outputs[i], Nodes: nodes}
	}
	return converted, nil
}

func (t *treeFile) nodes(weight float32) (nodes []trees.Node, ok bool) {
	count := len(t.left)
	sets := len(t.categoryNodes)
	if len(t.right) != count || len(t.features) != count || len(t.conditions) != count || len(t.defaultLeft) != count ||
		len(t.splitTypes) != count || len(t.categoryStart) != sets || len(t.categoryCount) != sets {
		return nil, false
	}
	nodes = make([]trees.Node, count)
	for i := range nodes {
		// A leaf keeps its value where a split has its threshold.
		condition := t.conditions[i]
		nodes[i] = trees.Node{
			Leaf:        t.left[i] == -1,
			Value:       float64(condition * weight),
			Feature:     t.features[i],
			Left:        t.left[i],
			Right:       t.right[i],
			MissingLeft: t.defaultLeft[i],
			Threshold:   condition,
			Categorical: t.splitTypes[i] != 0,
		}
	}
	for i, cover := range t.covers[:min(count, len(t.covers))] {
		nodes[i].Cover = float64(cover)
	}
	for i, node := range t.categoryNodes {
		start := t.categoryStart[i]
		size := t.categoryCount[i]
		if node < 0 || node >= count || start < 0 || size < 0 || size > len(t.categories)-start {
			return nil, false
		}
		nodes[node].RightCategories = t.categories[start : start+size]
	}
	return nodes, true
}
