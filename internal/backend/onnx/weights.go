package onnx

import (
	"bytes"
	"os"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// WeightFiles names those beside a graph in which it keeps weights. It goes by how any tensor names its own.
func WeightFiles(path string) (names []string) {
	const keyField, valueField = 1, 2
	// Loading says what is wrong with a file that cannot be read.
	graph, _ := os.ReadFile(path)
	key := protowire.AppendString(protowire.AppendTag(nil, keyField, protowire.BytesType), "location")
	key = protowire.AppendTag(key, valueField, protowire.BytesType)
	for _, rest := range bytes.Split(graph, key)[1:] {
		if name, _ := protowire.ConsumeString(rest); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
