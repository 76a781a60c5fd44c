//go:build cgo

package onnx

import (
	"cmp"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/model"
)

// The numbers of the fields in onnx.proto that lead to a classifier's labels.
const (
	modelGraph, graphNode                          = 7, 1
	nodeOperator, nodeAttribute                    = 4, 5
	attributeName, attributeInts, attributeStrings = 1, 8, 9
)

// readClasses finds the labels of a ZipMap, or else of the graph's only classifier.
func readClasses(path string) added.Classes {
	// Loading has said what is wrong with a file that cannot be read.
	data, _ := os.ReadFile(path)
	var found []added.Classes
	var operator string
	for graph := range fields(data, modelGraph) {
		for node := range fields(graph, graphNode) {
			operator = first(node, nodeOperator)
			classes := labelsOf(node)
			if operator == "ZipMap" {
				return inKeyOrder(classes)
			}
			if classes.Names != nil {
				found = append(found, classes)
			}
		}
	}
	switch {
	case len(found) == 1:
		return found[0]
	case len(found) == 0 && strings.HasSuffix(operator, "Regressor"):
		return added.Classes{WhyNone: "it is a regressor"}
	}
	return added.Classes{}
}

func labelsOf(node []byte) (classes added.Classes) {
	for attribute := range fields(node, nodeAttribute) {
		if !strings.HasPrefix(first(attribute, attributeName), "classlabels_") {
			continue
		}
		for text := range fields(attribute, attributeStrings) {
			classes.Type = model.Text
			classes.Names = append(classes.Names, string(text))
		}
		for packed := range fields(attribute, attributeInts) {
			for len(packed) > 0 {
				value, size := protowire.ConsumeVarint(packed)
				if size < 0 {
					break
				}
				classes.Type = model.Int64
				classes.Names = append(classes.Names, strconv.FormatInt(int64(value), 10))
				packed = packed[size:]
			}
		}
	}
	return classes
}

// inKeyOrder sorts the labels as ONNX Runtime does the maps of a ZipMap.
func inKeyOrder(classes added.Classes) added.Classes {
	slices.SortFunc(classes.Names, func(a, b string) int {
		if classes.Type == model.Text {
			return strings.Compare(a, b)
		}
		x, _ := strconv.ParseInt(a, 10, 64)
		y, _ := strconv.ParseInt(b, 10, 64)
		return cmp.Compare(x, y)
	})
	return classes
}

// fields yields the bytes of each field of a message that has the number.
func fields(message []byte, wanted protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := message; len(rest) > 0; {
			number, wireType, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			value := rest[protowire.SizeTag(number):size]
			rest = rest[size:]
			if wireType == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if number == wanted && !yield(value) {
				return
			}
		}
	}
}

func first(message []byte, number protowire.Number) string {
	for value := range fields(message, number) {
		return string(value)
	}
	return ""
}
