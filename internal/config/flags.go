package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/volley-inference/volley/arrowcodec"
)

// Flags are the settings on one command's line.
type Flags struct {
	groups Group
	file   string
	given  map[string]*flagValue
}

// flagValue only collects, as a flag is applied after the file and the environment.
type flagValue struct {
	setting
	texts []string
}

func (v *flagValue) String() string { return v.shown() }
func (v *flagValue) Type() string   { return v.placeholder }

func (v *flagValue) Set(text string) error {
	v.texts = append(v.texts, text)
	return nil
}

// IsSetting reports whether AddFlags has made a flag from a setting.
func IsSetting(flag *pflag.Flag) bool {
	_, ok := flag.Value.(*flagValue)
	return ok
}

// AddFlags gives a command the settings of some groups, and --config.
func AddFlags(set *pflag.FlagSet, groups Group) *Flags {
	f := &Flags{groups: groups | Connection, given: map[string]*flagValue{}}
	set.SortFlags = false
	for _, s := range new(defaults()).table() {
		if s.group&f.groups == 0 {
			continue
		}
		f.given[s.key] = &flagValue{setting: s}
		if flag := set.VarPF(f.given[s.key], s.flag(), "", s.description()); s.placeholder == "" {
			flag.NoOptDefVal = "true"
		}
	}
	set.StringVar(&f.file, "config", "", "YAML `FILE` of settings")
	return f
}

// UsageError is a mistake on the command line.
type UsageError struct{ error }

// Usage makes a UsageError.
func Usage(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Load returns the settings of each pipeline, of which there is at least one.
// Among several in a file, --name chooses one.
func (f *Flags) Load() ([]Settings, error) {
	all := []Settings{defaults()}
	if path := cmp.Or(f.file, os.Getenv("VOLLEY_CONFIG")); path != "" {
		var err error
		all, err = readFile(path)
		if err != nil {
			return nil, UsageError{err}
		}
		all, err = f.choose(all, path)
		if err != nil {
			return nil, err
		}
	}
	for i := range all {
		if all[i].Pipeline.Memory == unsetMemory {
			all[i].Pipeline.Memory = max(defaultMemory, len(all)*defaultMemoryEach)
		}
		if err := f.apply(&all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (f *Flags) choose(all []Settings, path string) ([]Settings, error) {
	name := os.Getenv("VOLLEY_NAME")
	if flag := f.given["name"]; flag != nil && len(flag.texts) > 0 {
		name = flag.texts[len(flag.texts)-1]
	}
	if name == "" || len(all) == 1 {
		return all, nil
	}
	for _, s := range all {
		if s.Pipeline.Name == name {
			return []Settings{s}, nil
		}
	}
	return nil, Usage("--name: no pipeline in %s has name: %s", path, name)
}

func (f *Flags) apply(settings *Settings) error {
	for _, s := range settings.table() {
		flag := f.given[s.key]
		if flag == nil {
			continue
		}
		source, texts := "--"+s.flag(), flag.texts
		if value := os.Getenv(s.variable()); len(texts) == 0 && value != "" {
			source = s.variable()
			texts = []string{value}
		}
		if s.key == "model" && len(slices.Compact(slices.Clone(texts))) > 1 {
			return Usage("--model is given %d times, and a pipeline has one model; "+
				"score with each in turn, or list several pipelines in a config", len(texts))
		}
		if (s.key == "where" || s.key == "select") && len(texts) > 1 {
			return Usage("%s is given %d times; write them as one", source, len(texts))
		}
		texts, err := settings.setForColumns(s.key, texts)
		if err == nil && len(texts) > 0 {
			err = s.set(texts)
		}
		if err != nil {
			return Usage("%s: %w", source, err)
		}
	}
	return nil
}

// setForColumns takes --fill, --nulls and --absent in the form COLUMN=VALUE, and returns the other texts.
// A value for all columns that holds = is written =VALUE.
func (s *Settings) setForColumns(key string, texts []string) (forAll []string, err error) {
	if key != "fill" && key != "nulls" && key != "absent" {
		return texts, nil
	}
	for _, text := range texts {
		column, value, hasColumn := strings.Cut(text, "=")
		if !hasColumn || column == "" {
			forAll = append(forAll, strings.TrimPrefix(text, "="))
			continue
		}
		// The pipelines of one file share the map.
		inputs := map[string]arrowcodec.Input{}
		maps.Copy(inputs, s.Pipeline.Columns.Inputs)
		input := inputs[column]
		if err := find(inputTable(&input), key).setOne(value); err != nil {
			return nil, err
		}
		inputs[column] = input
		s.Pipeline.Columns.Inputs = inputs
	}
	return forAll, nil
}

// Unused lists the keys of the config file that the command takes no notice of.
func (f *Flags) Unused(settings Settings) []string {
	return slices.DeleteFunc(slices.Clone(settings.FileKeys), func(key string) bool {
		needsBroker := key == "input" || key == "dead_letter" || key == "ack_wait" || strings.HasPrefix(key, "nats_")
		return key == keyInputs || f.given[key] != nil && (!needsBroker || settings.Remote.URL != "")
	})
}
