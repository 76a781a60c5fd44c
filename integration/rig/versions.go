package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

// ConstantModel is a LightGBM model that answers its version to every row.
func ConstantModel(feature string, version int) string {
	return fmt.Sprintf("tree\nnum_tree_per_iteration=1\nmax_feature_idx=0\nobjective=regression\n"+
		"feature_names=%s\nfeature_infos=[0:1]\n\n"+
		"Tree=0\nnum_leaves=1\nnum_cat=0\nleaf_value=%d\n\nend of trees\nend of parameters\n", feature, version)
}

// PutConstantModel adds one to a folder of versions.
func PutConstantModel(t testing.TB, folder, feature string, version int) {
	t.Helper()
	folder = filepath.Join(folder, strconv.Itoa(version))
	testkit.Must(t, os.MkdirAll(folder, 0o750))
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "model.txt"), []byte(ConstantModel(feature, version)), 0o600))
}
