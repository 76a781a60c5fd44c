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
	"github.com/volley-inference/volley/internal/backend/text/tokenize"
	"github.com/volley-inference/volley/internal/testkit"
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
			if got := tokenizer.Encode(text, math.MaxInt32).IDs; !slices.Equal(got, want[i]) {
				if wrong++; wrong <= 2 {
					t.Errorf("%s: %+q gives\n%v, and Python\n%v", filepath.Base(file), text, got, want[i])
				}
			}
		}
		var pairs [][2][]int64
		testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, strings.TrimSuffix(file, "tokenizer")+"pairs"), &pairs))
		for i, want := range pairs {
			got := tokenizer.EncodePair(texts[i], texts[i+1], 40)
			testkit.Equal(t, fmt.Sprintf("%s: %+q", filepath.Base(file), texts[i:i+2]), fmt.Sprint(got.IDs, got.Types), fmt.Sprint(want[0], want[1]))
		}
		t.Logf("%s: %d of %d texts differ", filepath.Base(file), wrong, len(texts))
	}
}
