package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/report/errtext"
)

const keyPipelines, keyInputs = "pipelines", "inputs"

// lineError is a fault at a line of the file.
type lineError struct {
	line int
	error
}

func at(node *yaml.Node, format string, args ...any) error {
	return lineError{node.Line, fmt.Errorf(format, args...)}
}

func readFile(path string) ([]Settings, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	all, err := parse(data)
	if located, ok := errors.AsType[lineError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", path, located.line, located.error)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

func parse(data []byte) ([]Settings, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return []Settings{defaults()}, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&second); err == nil && !isNull(second.Content[0]) {
		return nil, at(&second, "a second document follows; list several pipelines under %s:", keyPipelines)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	shared := defaults()
	var list *yaml.Node
	err := eachKey(document.Content[0], append(keys(0), keyPipelines), func(key, value *yaml.Node) error {
		if key.Value == keyPipelines {
			list = value
			return nil
		}
		return shared.setKey(key, value)
	})
	if err != nil || list == nil {
		return []Settings{shared}, err
	}
	return parsePipelines(list, shared)
}

func parsePipelines(list *yaml.Node, shared Settings) ([]Settings, error) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, at(list, "%s: write a list, with each pipeline starting as in \"- model: FILE\"", keyPipelines)
	}
	all := make([]Settings, len(list.Content))
	for i, entry := range list.Content {
		all[i] = shared
		err := eachKey(entry, keys(0), func(key, value *yaml.Node) error {
			if !slices.Contains(keys(Connection|Process), key.Value) {
				return at(key, "%s: holds for the whole process; move it to the top level", key.Value)
			}
			return all[i].setKey(key, value)
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// keys lists those that are in none of the groups.
func keys(without Group) []string {
	list := []string{keyInputs}
	for _, s := range new(Settings).table() {
		if s.group&without == 0 {
			list = append(list, s.key)
		}
	}
	return list
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// eachKey refuses a key that is repeated or, unless known is nil, not known.
func eachKey(node *yaml.Node, known []string, visit func(key, value *yaml.Node) error) error {
	node = resolve(node)
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return at(node, "write keys and values here, as in \"key: value\"")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		switch {
		case key.Tag == "!!merge":
			return at(key, "<<: merging is not supported; keys at the top level hold for all pipelines")
		case known != nil && !slices.Contains(known, key.Value):
			return at(key, "unknown key %s%s", errtext.Quote(key.Value), errtext.Nearest(key.Value, known))
		case seen[key.Value]:
			return at(key, "%s: is given twice", key.Value)
		}
		seen[key.Value] = true
		if !isNull(value) {
			if err := visit(key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Settings) setKey(key, value *yaml.Node) error {
	s.FileKeys = append(slices.Clip(s.FileKeys), key.Value)
	if key.Value != keyInputs {
		return setFromTable(s.table(), key, value)
	}
	s.Pipeline.Columns.Inputs = map[string]arrowcodec.Input{}
	return eachKey(value, nil, func(name, value *yaml.Node) error {
		var input arrowcodec.Input
		table := inputTable(&input)
		var known []string
		for _, s := range table {
			known = append(known, s.key)
		}
		err := eachKey(value, known, func(key, value *yaml.Node) error { return setFromTable(table, key, value) })
		s.Pipeline.Columns.Inputs[name.Value] = input
		return err
	})
}

// inputTable lists the keys of one entry under inputs:.
func inputTable(in *arrowcodec.Input) []setting {
	return []setting{
		{key: "columns", target: (*names)(&in.Columns), help: "columns that feed the input, side by side"},
		{key: "nulls", target: choice{(*string)(&in.Nulls), nullPolicies}, help: "what a null becomes"},
		{key: "fill", target: &in.Fill, help: "value that stands in for a null"},
		{
			key:    "absent",
			target: choice{(*string)(&in.Absent), absentPolicies},
			help:   "what becomes of a row that lacks the key",
		},
		{key: "missing", target: (*names)(&in.Missing), help: "values that count as null"},
		{
			key:    "unknown",
			target: choice{(*string)(&in.Unknown), unknownPolicies},
			help:   "what becomes of a category that the model does not know",
		},
		{key: "mask", target: &in.Mask, help: "input of the model that is told which values are present"},
		{
			key:    "categories",
			target: (*names)(&in.Categories),
			help:   "categories of a feature, in the order of their codes",
		},
		{key: "pad", target: &in.Pad, help: "value that fills up short lists"},
		{key: "pad_to", target: &in.PadTo, help: "lengths to pad to"},
		{key: "trim", target: (*names)(&in.Trim), help: "outputs that are cut back to this input's own length"},
		{key: "constant", target: &in.Constant, help: "value that feeds the whole input, in place of a column"},
		{key: "type", target: &in.Type, help: "type of a column for a Python model, or one that declares no inputs"},
	}
}

func find(table []setting, key string) setting {
	return table[slices.IndexFunc(table, func(s setting) bool { return s.key == key })]
}

func setFromTable(table []setting, key, value *yaml.Node) error {
	if err := find(table, key.Value).setNode(value); err != nil {
		return at(key, "%s: %w", key.Value, err)
	}
	return nil
}

// setNode takes values as the text that was typed, so 007 and no stay as they are.
func (s setting) setNode(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return s.set([]string{node.Value})
	}
	items := []string{}
	for _, item := range node.Content {
		item = resolve(item)
		if item.Kind != yaml.ScalarNode {
			return errors.New("an item is not plain text; put quotes around one that holds a colon")
		}
		items = append(items, item.Value)
	}
	_, isMap := s.target.(*map[string]string)
	_, isParams := s.target.(*params)
	switch {
	case !s.isList():
		return errors.New("give one value")
	case node.Kind == yaml.SequenceNode:
		return s.setItems(items)
	case !isMap && !isParams:
		return errors.New("give a list")
	}
	var pairs []string
	for pair := range slices.Chunk(items, 2) {
		pairs = append(pairs, strings.Join(pair, "="))
	}
	return s.setItems(pairs)
}
