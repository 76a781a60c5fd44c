// Package layers puts around any model what the user asks for beyond it: added columns, images and files.
package layers

import (
	"context"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/paths"
	"github.com/volley-inference/volley/model"
)

// Options say what that is.
type Options struct {
	Added  added.Options
	Images images.Options
	// Files has the root of each column of paths.
	Files map[string]string
	// FileBytes is the memory for files, and decoding images gets twice that.
	FileBytes int
}

// Layers serve one model, and its replicas.
type Layers struct {
	// Description is for people.
	Description string
	// all has the innermost first.
	all []func(model.Model) model.Model
}

// New takes the model with its spec, and what its folder says of images.
func New(m model.Model, spec model.Spec, preprocessor images.Preprocessor, options Options) (l Layers, err error) {
	add := func(wrap func(model.Model) model.Model) {
		l.all = append(l.all, wrap)
		spec = wrap(m).Spec()
	}
	if len(options.Added.Add) > 0 {
		adder, err := added.New(m, spec, options.Added)
		if err != nil {
			return l, err
		}
		add(adder.Wrap)
	}
	if decoder := images.New(spec, preprocessor, options.Images, 2*options.FileBytes); decoder != nil {
		l.Description = decoder.Describe()
		add(decoder.Wrap)
	}
	if len(options.Files) > 0 {
		reader, err := paths.New(context.Background(), spec, options.Files, options.FileBytes)
		if err != nil {
			return l, err
		}
		add(reader.Wrap)
	}
	return l, nil
}

// IsEmpty holds if Wrap changes nothing.
func (l Layers) IsEmpty() bool { return len(l.all) == 0 }

// Wrap takes the model, or one of its replicas.
func (l Layers) Wrap(m model.Model) model.Model {
	for _, wrap := range l.all {
		m = wrap(m)
	}
	return m
}
