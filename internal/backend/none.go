package backend

import (
	"context"
	"fmt"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// None stands in the place of a model's address.
const None = "none"

type noModel struct{}

func openNone(options Options) (Model, error) {
	if len(options.Added.Add) > 0 || len(options.Outputs) > 0 || len(options.Files) > 0 {
		return nil, fmt.Errorf("%s, %s and %s need a model; leave them out",
			setting.Add, setting.Outputs, setting.Files)
	}
	return noModel{}, nil
}

// Spec has a size of batch, as a job reads its files in a few of those at a time.
func (noModel) Spec() model.Spec {
	return model.Spec{Name: None, Takes: model.Nothing, Runs: model.InProcess, BatchSize: 2048}
}

func (noModel) Infer(context.Context, []model.Tensor) (model.Reply, error) { return model.Reply{}, nil }

func (noModel) Close() error { return nil }
