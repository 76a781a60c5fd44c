package schema

import (
	"bytes"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestEqualNumbersAreOneKey(t *testing.T) {
	for _, column := range []testkit.Column{
		testkit.Col("k", arrow.PrimitiveTypes.Int32, "[5, 0, 100]"),
		testkit.Col("k", arrow.PrimitiveTypes.Float64, "[5.0, -0.0, 1e2]"),
		testkit.Col("k", &arrow.Decimal128Type{Precision: 9, Scale: 3}, `["5.000", "0.000", "100.000"]`),
	} {
		parsed, err := (&ipc.Parser{Limits: ipc.FileLimits}).Parse(testkit.Stream(t, column))
		testkit.Must(t, err)
		values := &parsed.Batches[0].Columns[0]
		for i, want := range []string{"5", "0", "100"} {
			testkit.Equal(t, values.Field.Type(), string(AppendValue(nil, values, i)), want)
		}
	}
}

func TestAnyValuesComeBackFromTheirKey(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		var key []byte
		var values []string
		for _, value := range rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 4).Draw(t, "values") {
			key = AppendKeyPart(key, value)
			values = append(values, string(value))
		}
		testkit.Equal(t, "parts", KeyParts(string(key)), values)
		testkit.Equal(t, "it has a wildcard or a space", bytes.ContainsAny(key, "*> "), false)
	})
}
