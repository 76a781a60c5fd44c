package backend

import (
	"context"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/model"
)

// served is a model on a server with columns added, which can still do all that it could.
type served struct {
	model.Model
	inner Model
	adder *added.Adder
}

// exclusive is for a model that has a LockName.
type exclusive struct {
	served
	locker
}

type locker interface{ LockName() string }

func addToServed(inner Model, options added.Options) (Model, error) {
	adder, err := added.New(inner, inner.Spec(), options)
	if err != nil {
		_ = inner.Close()
		return nil, err
	}
	s := served{Model: adder.Wrap(inner), inner: inner, adder: adder}
	if l, ok := inner.(locker); ok {
		return exclusive{s, l}, nil
	}
	return s, nil
}

func (s served) Close() error { return s.inner.Close() }

func (s served) Ready(ctx context.Context) error { return s.inner.(Served).Ready(ctx) }

func (s served) Describe() string {
	if described, ok := s.inner.(Described); ok {
		return described.Describe()
	}
	return ""
}

func (s served) Replicas() (replicas []model.Model) {
	if replicated, ok := s.inner.(model.Replicated); ok {
		for _, replica := range replicated.Replicas() {
			replicas = append(replicas, s.adder.Wrap(replica))
		}
	}
	return replicas
}
