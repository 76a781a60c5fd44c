// Package backend opens the model that a user names.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/angelserving"
	"github.com/volley-inference/volley/internal/backend/hub"
	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/jsonhttp"
	"github.com/volley-inference/volley/internal/backend/layers"
	"github.com/volley-inference/volley/internal/backend/local"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/oip"
	"github.com/volley-inference/volley/internal/backend/onnx"
	"github.com/volley-inference/volley/internal/backend/openai"
	"github.com/volley-inference/volley/internal/backend/python"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/backend/text"
	"github.com/volley-inference/volley/internal/backend/xgboost"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// Options are the settings of all backends.
type Options struct {
	oip.Options
	Trees, ONNXLibrary string
	// Categorized names the features whose categories the user gives.
	Categorized []string
	// Python is the interpreter, and Processes how many calls will be in flight, if that is known.
	Python    string `json:",omitempty"`
	Processes int    `json:"-"`
	// IsRowByRow says that no call will have a second row.
	IsRowByRow bool `json:"-"`
	// Trusted names the types that a skops file may hold beyond skops' own list.
	Trusted []string      `json:"-"`
	Added   added.Options `json:",omitzero"`

	OpenAI openai.Options   `json:",omitzero"`
	JSON   jsonhttp.Options `json:",omitzero"`
	Text   text.Options     `json:",omitzero"`
	Images images.Options   `json:",omitzero"`
	// Files has the root of each column of paths.
	Files map[string]string `json:",omitempty"`
}

func (o Options) layers() layers.Options {
	return layers.Options{Added: o.Added, Images: o.Images, Files: o.Files, FileBytes: o.ReplyLimit()}
}

// Model is a model that has been opened. It may also be any of the kinds below.
type Model interface {
	model.Model
	io.Closer
}

// Described is a model with more to tell people than its Spec does.
type Described interface{ Describe() string }

// Served is a model on a server, which can be asked whether it is ready.
type Served interface{ Ready(context.Context) error }

// Versioned is a model whose versions may come and go; see [local.Model].
type Versioned interface {
	Model
	HasVersions() bool
	Watch(ctx context.Context, accept func(model.Model) error) (swap func())
	FallBack(accept func(model.Model) error)
	Problem() error
}

// NameIn guesses the name of a model from its address, for while its server is away.
func NameIn(ref string) string {
	address, _ := remote.ParseAddress(ref)
	if strings.HasPrefix(address.Scheme, "openai+") {
		return openai.NameIn(address)
	}
	if strings.HasPrefix(address.Scheme, "json+") {
		return jsonhttp.NameIn(address)
	}
	path := address.Path
	if _, rest, found := strings.Cut(path, "/models/"); found {
		path = rest
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return name
}

// Open loads a model, or asks its server what it takes. The error is marked
// model.ErrUnavailable if trying again may help.
func Open(ctx context.Context, ref string, options Options, log *slog.Logger) (_ Model, err error) {
	options.Added.Classes, err = added.ReadClasses(options.Added.Classes)
	if err := cmp.Or(err, options.Added.Check()); err != nil {
		return nil, err
	}
	if ref == None {
		return openNone(options)
	}
	if !strings.Contains(ref, "://") {
		m, err := openLocal(ctx, ref, options, log)
		return named(ref, m, err)
	}
	address, err := remote.ParseAddress(ref)
	if err != nil {
		// The address may hold a secret.
		return nil, err
	}
	m, err := openServed(ctx, address, options)
	if err == nil {
		m, err = wrapServed(m, options.layers(), options.versionSuffix(ref))
	}
	return named(ref, m, err)
}

func named(ref string, m Model, err error) (Model, error) {
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", ref, err)
	}
	return m, nil
}

// protocols lists the ways to call a server. Package local has the list of formats
// that run in process.
var protocols = []struct {
	schemes []string
	open    func(context.Context, remote.Address, Options) (Model, error)
}{
	{[]string{"grpc", "grpcs", "http", "https"}, openOIP},
	{[]string{"angel+http", "angel+https"}, openAngelServing},
	{[]string{"openai+http", "openai+https"}, openOpenAI},
	{[]string{"json+http", "json+https"}, openJSON},
}

func openServed(ctx context.Context, address remote.Address, options Options) (Model, error) {
	var known []string
	for _, protocol := range protocols {
		if slices.Contains(protocol.schemes, address.Scheme) {
			return protocol.open(ctx, address, options)
		}
		known = append(known, protocol.schemes...)
	}
	return nil, fmt.Errorf("its scheme is not one of %s", strings.Join(known, ", "))
}

func openOIP(ctx context.Context, address remote.Address, options Options) (Model, error) {
	options.AsksForLabels = options.Added.WantsClasses() && len(options.Added.Classes) == 0
	return oip.Open(ctx, address, options.Options)
}

func openAngelServing(ctx context.Context, address remote.Address, options Options) (Model, error) {
	if len(options.Outputs) > 0 {
		return nil, errNoChoice()
	}
	return angelserving.Open(ctx, address, options.Options.Options)
}

func openOpenAI(ctx context.Context, address remote.Address, options Options) (Model, error) {
	if len(options.Outputs) > 0 {
		return nil, errNoChoice()
	}
	return openai.Open(ctx, address, options.Options.Options, options.OpenAI)
}

func openJSON(ctx context.Context, address remote.Address, options Options) (Model, error) {
	if len(options.Outputs) > 0 {
		return nil, errNoChoice()
	}
	return jsonhttp.Open(ctx, address, options.Options.Options, options.JSON)
}

func errNoChoice() error {
	return fmt.Errorf("%s is for ONNX models and Open Inference Protocol servers; leave it out", setting.Outputs)
}

func openLocal(ctx context.Context, path string, options Options, log *slog.Logger) (_ Model, err error) {
	localOptions := local.Options{
		Trees:         xgboost.Trees(options.Trees),
		ONNX:          onnx.Options{Library: options.ONNXLibrary, Outputs: options.Outputs},
		Categorized:   options.Categorized,
		Layers:        options.layers(),
		Text:          options.Text,
		VersionSuffix: options.versionSuffix(path),
		Python: python.Options{
			Interpreter:   options.Python,
			Processes:     options.Processes,
			MaxReplyBytes: options.MaxReplyBytes,
			Trusted:       options.Trusted,
			IsRowByRow:    options.IsRowByRow,
		},
	}
	localOptions.Text.Prompt = options.OpenAI.Prompt
	var m *local.Model
	switch _, missing := os.Stat(path); {
	case missing != nil && strings.HasPrefix(path, python.FunctionPrefix):
		m, err = local.OpenFunction(path, localOptions, log)
	case missing != nil && strings.HasPrefix(path, hub.Prefix):
		m, err = local.OpenFromHub(ctx, path, localOptions, log)
	default:
		m, err = local.Open(path, localOptions, log)
	}
	if err != nil {
		return nil, err
	}
	given := m.Spec().Outputs
	isNamed := func(output model.TensorSpec, name string) bool { return output.Name == name }
	if len(options.Added.Add) > 0 {
		given = given[:min(len(given), len(options.Outputs))]
	}
	isGraph := m.Spec().Takes == model.Tensors || m.Spec().Takes == model.Prompt
	isIgnored := len(given) > 0 && !slices.EqualFunc(given, options.Outputs, isNamed) || !isGraph
	if len(options.Outputs) > 0 && isIgnored {
		return nil, errors.Join(errNoChoice(), m.Close())
	}
	return m, nil
}

// ErrNotConfig is for a path that is more than a config.pbtxt.
var ErrNotConfig = errors.New("not a lone configuration")

// DescribeConfig reads a config.pbtxt, or a folder that has one but no model
// that runs in process, and says what calls to its model would look like.
func DescribeConfig(path string, options Options) (description string, spec model.Spec, err error) {
	if filepath.Ext(path) != filepath.Ext(modelconfig.FileName) {
		entries, _ := os.ReadDir(path)
		if len(entries) != 1 || entries[0].Name() != modelconfig.FileName {
			return "", spec, ErrNotConfig
		}
		path = filepath.Join(path, modelconfig.FileName)
	}
	config, err := modelconfig.Read(path)
	if err != nil {
		return "", spec, err
	}
	layout, err := config.Layout(options.RowAxis)
	if err != nil {
		return "", spec, fmt.Errorf("%s is refused: %w", path, err)
	}
	description = layout.Describe(config)
	if len(layout.Inputs) == 0 {
		description = "It declares no tensors, and leaves them to the server; check the model at its grpc:// address.\n"
	}
	if err := config.CheckFolder(filepath.Dir(path)); err != nil {
		description += fmt.Sprintf("Warning: Triton would not load it from here: %v\n", err)
	}
	return description, layout.Spec, nil
}
