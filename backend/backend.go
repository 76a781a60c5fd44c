// Package backend opens Volley's built-in models for a Go program: any that the
// worker's --model takes.
package backend

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/jsonhttp"
	"github.com/volley-inference/volley/internal/backend/oip"
	"github.com/volley-inference/volley/internal/backend/openai"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/backend/text"
	"github.com/volley-inference/volley/model"
)

// Model is an open model. Close it after the pipeline that uses it has returned.
type Model interface {
	model.Model
	io.Closer
}

// Options hold what a model does not say of itself. The zero value suits most.
type Options struct {
	// Outputs chooses among those of an ONNX model or an Open Inference Protocol
	// server. Nil is all. TextOutputs names the BYTES ones that hold text.
	Outputs, TextOutputs []string

	// Trees is "best" or "all", for an XGBoost model that was stopped early.
	Trees string
	// Categorized names the features of a LightGBM model whose categories are given
	// in arrowcodec.Config.Inputs.
	Categorized []string
	// ONNXLibrary is the path of ONNX Runtime's shared library.
	ONNXLibrary string
	// Python is the interpreter for a Python model, or its environment's folder. By default
	// it is the active environment's. Loading such a model runs its code.
	Python string
	// Trust names the types that a .skops file may load beyond skops' own list.
	Trust []string
	// RowByRow promises that no call has a second row. A Python model may then look at all rows of its call.
	RowByRow bool

	// Add puts columns after the outputs: "class", "probabilities", "top", "contributions",
	// "reasons" and "version".
	Add []string
	// Threshold is the probability from which the second of two classes is chosen. Zero is 0.5.
	Threshold float64
	// Classes names those of a model that only numbers them. A lone "@FILE" stands for its lines.
	Classes []string
	// Top is how many of the best classes a row gets. Zero is 5.
	Top int
	// Logits says that the output needs a softmax.
	Logits bool
	// Reasons is how many a row gets. Zero is 3.
	Reasons int
	// ReasonsFor leaves only those that speak for this class.
	ReasonsFor string

	// ConfigFile is a config.pbtxt to use in place of the server's.
	ConfigFile string
	// RowAxis says that a leading -1 counts rows, in a model that does not batch.
	RowAxis bool
	// ContentType is MLServer's "pd" or "np".
	ContentType string
	// Params go into each request to a server, each as "KEY=VALUE". A value is JSON, or else text.
	Params []string
	// Prompt and System are a chat model's messages, with {COLUMN} for a row's value. Schema is the
	// path of a JSON Schema for its replies. APIKey is for an OpenAI-compatible server.
	Prompt, System, Schema, APIKey string
	// RequestKey and ResponseKey hold the rows of a json+http endpoint. Nil is "instances" and
	// "predictions", and an empty one is a bare array.
	RequestKey, ResponseKey *string

	// Pooling is "mean", "cls" or "none". It, Normalize and MaxLength default to what the folder says.
	Pooling   string
	Normalize *bool
	MaxLength int
	// Truncate, if false, fails a row whose text is longer than that.
	Truncate *bool
	// PromptName chooses among the folder's prompts. A Prompt may also say what is embedded.
	PromptName string
	// Chunk embeds the whole of a text, in pieces of at most so many tokens. The next repeats up to Overlap.
	Chunk, Overlap int
	// Pairs has a cross-encoder take two texts, which are named in arrowcodec.Config.Features.
	Pairs bool

	// ImageFit is "squash" or "crop", and ImageScale "none", "unit", "inception" or "imagenet". They default
	// to what the folder says.
	ImageFit, ImageScale string
	// Files has, for each column of paths, the folder or S3 prefix below which its files are.
	Files map[string]string

	// Headers go with every call, each as "Name: value". They are never logged.
	Headers []string
	// CA, Cert and Key are paths of PEM files, for grpcs:// and https://.
	CA, Cert, Key string
	// MaxReplyBytes bounds one reply of a server, or of Python, and the Files that are held. Decoding an
	// image may take four times as much. Zero is 64 MiB.
	MaxReplyBytes int

	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Open loads a model from a file or folder, or asks its server what it takes. Of a
// folder of versions it loads the one that is current, and stays with it.
//
// The error wraps [model.ErrUnavailable] if trying again may help.
func Open(ctx context.Context, ref string, options Options) (Model, error) {
	m, err := backend.Open(ctx, ref, options.internal(), cmp.Or(options.Logger, slog.Default()))
	if err != nil {
		return nil, err
	}
	if err := backend.CheckAllAreUsed(ref, m, options.internal()); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (o Options) internal() backend.Options {
	connection := remote.Options{
		Headers:       o.Headers,
		CA:            o.CA,
		Cert:          o.Cert,
		Key:           o.Key,
		MaxReplyBytes: o.MaxReplyBytes,
		Params:        o.Params,
	}
	served := oip.Options{
		Options:     connection,
		ConfigFile:  o.ConfigFile,
		RowAxis:     o.RowAxis,
		ContentType: o.ContentType,
		Outputs:     o.Outputs,
		TextOutputs: o.TextOutputs,
	}
	return backend.Options{
		Options:     served,
		Trees:       o.Trees,
		ONNXLibrary: o.ONNXLibrary,
		Categorized: o.Categorized,
		Python:      o.Python,
		Trusted:     o.Trust,
		IsRowByRow:  o.RowByRow,
		Added: added.Options{
			Add:        o.Add,
			Threshold:  o.Threshold,
			Classes:    o.Classes,
			Top:        o.Top,
			Logits:     o.Logits,
			Reasons:    o.Reasons,
			ReasonsFor: o.ReasonsFor,
		},
		OpenAI: openai.Options{Prompt: o.Prompt, System: o.System, Schema: o.Schema, APIKey: o.APIKey},
		JSON:   jsonhttp.Options{RequestKey: o.RequestKey, ResponseKey: o.ResponseKey},
		Text: text.Options{
			Pooling:    o.Pooling,
			Normalize:  o.Normalize,
			MaxLength:  o.MaxLength,
			Truncate:   o.Truncate,
			PromptName: o.PromptName,
			Chunk:      o.Chunk,
			Overlap:    o.Overlap,
			IsPair:     o.Pairs,
		},
		Images: images.Options{Fit: o.ImageFit, Scale: o.ImageScale},
		Files:  o.Files,
	}
}
