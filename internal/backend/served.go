package backend

import (
	"context"
	"errors"

	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/layers"
	"github.com/volley-inference/volley/model"
)

// served is a model on a server with layers or a suffix added, which can still do all that it could.
type served struct {
	model.Model
	inner       Model
	description string
	wrap        func(model.Model) model.Model
}

// exclusive is for a model that has a LockName.
type exclusive struct {
	served
	locker
}

type locker interface{ LockName() string }

func wrapServed(inner Model, options layers.Options, suffix string) (Model, error) {
	around, err := layers.New(inner, suffixed{inner, suffix}.Spec(), images.Preprocessor{}, options)
	if err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	if around.IsEmpty() && suffix == "" {
		return inner, nil
	}
	s := served{inner: inner, description: around.Description}
	s.wrap = func(m model.Model) model.Model { return around.Wrap(suffixed{m, suffix}) }
	s.Model = s.wrap(inner)
	if l, ok := inner.(locker); ok {
		return exclusive{s, l}, nil
	}
	return s, nil
}

func (s served) Close() error { return s.inner.Close() }

func (s served) Ready(ctx context.Context) error { return s.inner.(Served).Ready(ctx) }

func (s served) Describe() string {
	if described, ok := s.inner.(Described); ok {
		return described.Describe() + s.description
	}
	return s.description
}

func (s served) Replicas() (replicas []model.Model) {
	if replicated, ok := s.inner.(model.Replicated); ok {
		for _, replica := range replicated.Replicas() {
			replicas = append(replicas, s.wrap(replica))
		}
	}
	return replicas
}
