package stages

import (
	"context"
	"math"
	"time"

	"github.com/volley-inference/volley/internal/trial"
	"github.com/volley-inference/volley/model"
)

// ForEver is a wait that has no end.
const ForEver = time.Duration(math.MaxInt64)

// Opener stands in for a model whose server may be away.
type Opener interface {
	Open(context.Context) (model.Model, error)
}

// Second takes a shadow or canary that is nil, open, or an Opener.
func Second(m model.Model, wait time.Duration) (second trial.Second) {
	if wait != ForEver {
		second.Wait = wait
	}
	if opener, ok := m.(Opener); ok {
		second.Open = opener.Open
	} else if m != nil {
		second.Open = func(context.Context) (model.Model, error) { return m, nil }
	}
	return second
}
