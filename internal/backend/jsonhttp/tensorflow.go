package jsonhttp

import (
	"context"
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/model"
)

const predictVerb = ":predict"

var tensorFlowPath = regexp.MustCompile(`/v1/models/.+` + predictVerb + `$`)

// isTensorFlow holds for TensorFlow Serving's path. KServe has that too, but reads only strict JSON, and
// tells a model's status in other words.
func isTensorFlow(ctx context.Context, m *remote.Endpoints, path string) (bool, error) {
	if !tensorFlowPath.MatchString(path) {
		return false, nil
	}
	status, err := m.Get(ctx, strings.TrimSuffix(path, predictVerb))
	return !gjson.GetBytes(status, "ready").Exists(), err
}

// bytesKey is that of the object in which it writes bytes.
const bytesKey = "b64"

func isBytes(value gjson.Result) bool { return value.Get(bytesKey).Exists() && len(value.Map()) == 1 }

func bytesTensor(name string, values []gjson.Result) (t model.Tensor, err error) {
	t = model.Tensor{Name: name, Type: model.Bytes, Shape: []int{len(values)}, Offsets: []int{0}}
	for _, value := range values {
		t.Data, err = base64.StdEncoding.AppendDecode(t.Data, []byte(value.Get(bytesKey).Str))
		if err != nil {
			return t, remote.Mismatch("a value of %q in the reply is not base64", name)
		}
		t.Offsets = append(t.Offsets, len(t.Data))
		t.Valid = append(t.Valid, isBytes(value))
	}
	return t, nil
}
