package config

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/testkit"
)

var update = flag.Bool("update", false, "write the schema and the tables of docs/configuration.md anew")

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		testkit.Must(t, os.WriteFile(path, []byte(want), 0o600))
	}
	if string(testkit.ReadFile(t, path)) != want {
		t.Fatalf("%s differs from the settings; run go test ./internal/config -update", path)
	}
}

type object = map[string]any

func schemaOf(s setting) object {
	scalar := []string{"string", "number", "boolean"}
	var schema object
	switch target := s.target.(type) {
	case *string, **string, *any:
		schema = object{"type": scalar}
	case *names, *[]string, rate, chunking:
		schema = object{"type": append(scalar, "array"), "items": object{"type": scalar}}
	case *[]int:
		schema = object{"type": []string{"integer", "array"}, "items": object{"type": "integer", "minimum": 1}}
	case *map[string]string, *params:
		schema = object{"type": []string{"string", "array", "object"}}
	case choice:
		schema = object{"enum": target.allowed}
	case *bool, **bool:
		schema = object{"type": "boolean"}
	case *int:
		schema = object{"type": "integer", "minimum": 1}
	case *probability:
		schema = object{"type": "number", "exclusiveMinimum": 0, "maximum": 1}
	case *positive:
		schema = object{"type": "number", "exclusiveMinimum": 0}
	case *share:
		schema = object{"type": []string{"number", "string"}, "exclusiveMinimum": 0, "exclusiveMaximum": 1, "pattern": `^[0-9.]+ ?%$`}
	case *automatic:
		schema = object{"type": []string{"integer", "string"}, "minimum": 1, "pattern": "^auto$"}
	case *size:
		schema = object{"type": []string{"integer", "string"}, "minimum": 1, "pattern": `^[0-9.]+ ?[A-Za-z]*$`}
	case *time.Duration, *delay:
		schema = object{"type": []string{"integer", "string"}, "minimum": 0, "maximum": 0, "pattern": `^(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`}
	}
	schema["description"] = s.help
	return schema
}

func objectOf(table []setting, without Group, more object) object {
	for _, s := range table {
		if s.group&without == 0 {
			more[s.key] = schemaOf(s)
		}
	}
	return object{"type": "object", "additionalProperties": false, "properties": more}
}

func TestTheSchemaListsEverySetting(t *testing.T) {
	table, inputs := new(Settings).table(), object{"$ref": "#/definitions/inputs"}
	schema := objectOf(table, 0, object{
		keyInputs:    inputs,
		keyPipelines: object{"type": "array", "minItems": 1, "items": objectOf(table, Connection|Process, object{keyInputs: inputs})},
	})
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "Volley's config file"
	schema["definitions"] = object{"inputs": object{
		"type": "object", "description": "settings by the name of a feature or an input tensor",
		"additionalProperties": objectOf(inputTable(new(arrowcodec.Input)), 0, object{}),
	}}
	text, err := json.MarshalIndent(schema, "", " ")
	testkit.Must(t, err)
	oneLine := regexp.MustCompile(`\[[^\[\]{}]*\n *\]`).ReplaceAllStringFunc(string(text), func(list string) string { return strings.Join(strings.Fields(list), " ") })
	wantFile(t, "../../deploy/volley.schema.json", oneLine+"\n")
}

func TestTheManualListsEverySetting(t *testing.T) {
	const path = "../../docs/configuration.md"
	text, _, _ := strings.Cut(string(testkit.ReadFile(t, path)), "## Settings\n")
	text += "## Settings\n"
	table := new(defaults()).table()
	for _, topic := range Topics {
		text += "\n### " + topic.Title + "\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n"
		for _, key := range topic.Keys {
			s := find(table, key)
			text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", s.key, s.placeholder, s.shown(), s.description())
		}
	}
	text += "\n## Settings under `inputs`\n\n| Key | Meaning |\n|---|---|\n"
	for _, s := range inputTable(new(arrowcodec.Input)) {
		text += fmt.Sprintf("| `%s` | %s |\n", s.key, s.description())
	}
	wantFile(t, path, text)
}

func TestEachSettingHasOneTopic(t *testing.T) {
	var settings, listed []string
	for _, s := range new(Settings).table() {
		settings = append(settings, s.key)
	}
	for _, topic := range Topics {
		listed = append(listed, topic.Keys...)
	}
	slices.Sort(settings)
	slices.Sort(listed)
	testkit.Equal(t, "the keys under the topics", strings.Join(listed, " "), strings.Join(settings, " "))
}
