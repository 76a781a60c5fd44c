package added

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// ReadClasses replaces a lone @FILE by the names in it.
func ReadClasses(given []string) ([]string, error) {
	if len(given) != 1 || !strings.HasPrefix(given[0], "@") {
		return given, nil
	}
	names, err := ReadLabels(given[0][1:])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting.Classes, err)
	}
	return names, nil
}

// ReadLabels takes a file with a name on each line.
func ReadLabels(path string) (names []string, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s is not UTF-8; save it so", path)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for line := range strings.Lines(strings.TrimRight(text, " \t\n")) {
		names = append(names, strings.TrimSpace(line))
	}
	if len(names) < 2 {
		return nil, fmt.Errorf("%s needs a line for each class", path)
	}
	return names, nil
}

// ClassesIn reads Hugging Face's config.json.
func ClassesIn(config gjson.Result) (classes Classes) {
	labels := config.Get("id2label").Map()
	if kind := config.Get("problem_type").Str; kind != "" && kind != "single_label_classification" {
		return Classes{WhyNone: "its problem_type is " + kind}
	}
	if len(labels) == 1 {
		return Classes{WhyNone: "it gives one score"}
	}
	classes.MayRename = true
	for id := range len(labels) {
		classes.Type = model.Text
		classes.Names = append(classes.Names, labels[strconv.Itoa(id)].Str)
	}
	return classes
}
