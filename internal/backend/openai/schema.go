package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/volley-inference/volley/internal/backend/jsonvalues"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

const (
	formatKey = "response_format"
	// maxSchemaDepth ends a type that refers to itself.
	maxSchemaDepth = 16
)

// schema is what a reply has to look like. Each of its properties is a column.
type schema struct {
	root      gjson.Result
	validator *jsonschema.Resolved
	names     []string
	fields    []*table.Field
}

func readSchema(path string) (*schema, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	// An editor on Windows may have put a byte order mark first.
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	var parsed jsonschema.Schema
	if err := cmp.Or(err, json.Unmarshal(data, &parsed)); err != nil {
		return nil, fmt.Errorf("it is no JSON Schema: %w", err)
	}
	s := &schema{root: gjson.ParseBytes(data).Get("@ugly")}
	s.validator, err = parsed.Resolve(nil)
	if err != nil {
		return nil, err
	}
	s.follow(s.root).Get("properties").ForEach(func(name, property gjson.Result) bool {
		s.names = append(s.names, name.Str)
		s.fields = append(s.fields, s.fieldOf(property, 0))
		return true
	})
	if len(s.names) == 0 {
		return nil, errors.New(`it needs "type": "object" and "properties", which become the columns`)
	}
	// The validator finds a draft that it does not know only when it is used.
	if err := s.validator.Validate(map[string]any{}); err != nil && strings.Contains(err.Error(), "cannot validate") {
		return nil, fmt.Errorf(`%w; take "$schema" out`, err)
	}
	return s, nil
}

// follow resolves a reference within the file, as pydantic writes one for an enum.
func (s *schema) follow(node gjson.Result) gjson.Result {
	pointer, isLocal := strings.CutPrefix(node.Get(`\$ref`).Str, "#/")
	if !isLocal {
		return node
	}
	node = s.root
	for key := range strings.SplitSeq(pointer, "/") {
		node = node.Get(gjson.Escape(key))
	}
	return node
}

// fieldOf is text for what has no one plain type.
func (s *schema) fieldOf(node gjson.Result, depth int) *table.Field {
	node = s.follow(node)
	if depth > maxSchemaDepth {
		return jsonvalues.Text()
	}
	isNull := func(choice gjson.Result) bool { return choice.Str == "null" || choice.Get("type").Str == "null" }
	types := slices.DeleteFunc(node.Get("type").Array(), isNull)
	choices := slices.Concat(node.Get("anyOf").Array(), node.Get("oneOf").Array(), node.Get("allOf").Array())
	choices = slices.DeleteFunc(choices, isNull)
	switch {
	case len(types) == 0 && len(choices) == 1:
		return s.fieldOf(choices[0], depth+1)
	case len(types) == 0 && node.Get("enum").IsArray():
		return cmp.Or(jsonvalues.TypeOf(node.Get("enum").Array()), jsonvalues.Text())
	case len(types) != 1:
		return jsonvalues.Text()
	}
	switch types[0].Str {
	case "boolean":
		return jsonvalues.Boolean()
	case "integer":
		return jsonvalues.Integer()
	case "number":
		return jsonvalues.Number()
	case "array":
		if items := node.Get("items"); items.IsObject() && !node.Get("prefixItems").Exists() {
			return jsonvalues.List(s.fieldOf(items, depth+1))
		}
	}
	return jsonvalues.Text()
}

func (s *schema) asParam() remote.Param {
	format := fmt.Sprintf(`{"type":"json_schema","json_schema":{"name":"row","schema":%s}}`, s.root.Raw)
	return remote.Param{Key: formatKey, Value: format}
}

func (s *schema) outputs() (specs []model.TensorSpec) {
	for i, name := range s.names {
		specs = append(specs, jsonvalues.Spec(name, s.fields[i]))
	}
	return specs
}

// fence is what a model puts around JSON where the server does not enforce the schema.
var fence = regexp.MustCompile("(?s)^\\s*```(?:json)?(.*)```\\s*$")

func (s *schema) decode(text string) (outputs []model.Tensor, err error) {
	text = fence.ReplaceAllString(text, "$1")
	var object map[string]any
	if err := json.Unmarshal([]byte(text), &object); err != nil || object == nil {
		return nil, errors.New("it is no JSON object")
	}
	if err := s.validator.Validate(object); err != nil {
		return nil, err
	}
	// Of a key that comes twice, the last was validated.
	values := map[string]gjson.Result{}
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		values[key.Str] = value
		return true
	})
	for i, name := range s.names {
		output, err := jsonvalues.Tensor(name, s.fields[i], []gjson.Result{values[name]})
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}
