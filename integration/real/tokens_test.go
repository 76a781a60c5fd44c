//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/tokenize"
)

func TestTokenIDsEqualPythons(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	script(t, "tokens.py", filepath.Dir(rig.Tool(t, "tokenizers")), folder, fmt.Sprint(testkit.Seed()), "4000")
	var texts []string
	testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, filepath.Join(folder, "texts.json")), &texts))
	files, _ := filepath.Glob(filepath.Join(folder, "*.tokenizer"))
	testkit.Equal(t, "tokenizers", len(files), 11)

	for _, file := range files {
		tokenizer, err := tokenize.Load(testkit.ReadFile(t, file))
		testkit.Must(t, err)
		var want [][]int64
		testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, strings.TrimSuffix(file, "tokenizer")+"ids"), &want))
		wrong := 0
		for i, text := range texts {
			if got, _ := tokenizer.Encode(text, math.MaxInt32); !slices.Equal(got, want[i]) {
				if wrong++; wrong <= 2 {
					t.Errorf("%s: %+q gives\n%v, and Python\n%v", filepath.Base(file), text, got, want[i])
				}
			}
		}
		t.Logf("%s: %d of %d texts differ", filepath.Base(file), wrong, len(texts))
	}
}
