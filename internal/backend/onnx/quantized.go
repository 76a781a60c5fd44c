package onnx

import (
	"bytes"
	"os"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// These operators scale by the largest value in the whole batch.
var dynamicOperators = []string{"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}

// CouplesRows reports whether a row's score depends on the others in its batch. It finds
// the operators in subgraphs and functions too, as it goes by how any node names its own.
func CouplesRows(path string) (bool, error) {
	const operatorField = 4
	graph, err := os.ReadFile(path)
	return slices.ContainsFunc(dynamicOperators, func(operator string) bool {
		field := protowire.AppendTag(nil, operatorField, protowire.BytesType)
		return bytes.Contains(graph, protowire.AppendString(field, operator))
	}), err
}
