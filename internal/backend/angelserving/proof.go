package angelserving

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/model"
)

// The server keeps the rows of all calls to a model in one place, so a call can get another's scores. Each
// call therefore ends with copies of two rows that score apart, in a random order that its reply has to repeat.
const proofRows, proofTries = 32, 8

var errNotOurs = fmt.Errorf("%w: the server keeps answering with the scores of another client's rows",
	model.ErrUnavailable)

// form is the rows of one call that are all dense, or all sparse.
type form struct {
	isDense   bool
	rows      []int
	instances [][]byte
	// largest has the size of the largest value of each key.
	largest map[int64]float64
	// contrast is a row that has scored apart from one of zeros, or nil. It outlasts the call.
	contrast *[]byte
}

func (f *form) add(row int, keys []int64, values []float64) {
	f.rows = append(f.rows, row)
	f.instances = append(f.instances, f.instance(keys, values))
	for i := 0; i < len(keys) && *f.contrast == nil; i++ {
		f.largest[keys[i]] = max(f.largest[keys[i]], math.Abs(values[i]))
	}
}

func (f *form) instance(keys []int64, values []float64) []byte {
	if f.isDense {
		return appendList(nil, values, appendValue)
	}
	if len(keys) == 0 {
		// The server stops at an empty row. A zero adds nothing to the score.
		keys = []int64{0}
		values = []float64{0}
	}
	instance := append(appendList([]byte(`{"sparseIndices":`), keys, appendKey), `,"sparseValues":`...)
	return append(appendList(instance, values, appendValue), '}')
}

// mixture scores apart from a row of zeros if any of the rows does.
func (f *form) mixture() []byte {
	keys := slices.Sorted(maps.Keys(f.largest))
	values := make([]float64, len(keys))
	for i, key := range keys {
		values[i] = f.largest[key] * (1 - rand.Float64()/2)
	}
	return f.instance(keys, values)
}

// predictOwn gives the predictions of the form's rows, once it is sure that they are theirs.
func (m *Model) predictOwn(ctx context.Context, f *form) ([]gjson.Result, error) {
	zeros := f.instance(nil, nil)
	if f.isDense {
		zeros = f.instance(nil, make([]float64, m.spec.Inputs[0].Shape[0]))
	}
	other := *f.contrast
	for try := range proofTries {
		if *f.contrast == nil {
			other = f.mixture()
		}
		// Either row comes at least once.
		order := rand.Uint32()&^1 | 2
		instances := slices.Clip(f.instances)
		for i := range proofRows {
			instances = append(instances, [][]byte{zeros, other}[order>>i&1])
		}
		began := time.Now()
		predictions, err := m.predict(ctx, instances)
		if err != nil && !errors.Is(err, errOtherCount) {
			return nil, err
		}
		if err == nil && f.isProvenBy(predictions, order) {
			return predictions[:len(f.instances)], nil
		}
		if err == nil && *f.contrast == nil && areAllAlike(predictions) && m.staysAlike(ctx, instances, predictions) {
			return predictions[:len(f.instances)], nil
		}
		if err != nil && try > 0 {
			// A bad row has the same effect.
			return nil, err
		}
		// Two clients that try again at once would meet again.
		outage.Sleep(ctx, rand.N(min(time.Since(began)<<(try+1), time.Second)+1))
	}
	*f.contrast = nil
	return nil, errNotOurs
}

func (f *form) isProvenBy(predictions []gjson.Result, order uint32) bool {
	scores := make([]float64, len(predictions))
	for i, prediction := range predictions {
		scores[i] = prediction.Get("pred").Float()
	}
	own, proof := scores[:len(f.instances)], scores[len(f.instances):]
	for i, score := range proof {
		if areApart(score, proof[order>>i&1], 1e-5) {
			return false
		}
	}
	if !areApart(proof[0], proof[1], 1e-4) {
		return false
	}
	if at := slices.IndexFunc(own, func(s float64) bool { return areApart(s, proof[0], 1e-2) }); at >= 0 {
		*f.contrast = f.instances[at]
	}
	return true
}

func areAllAlike(predictions []gjson.Result) bool {
	return !slices.ContainsFunc(predictions, func(prediction gjson.Result) bool {
		return areApart(prediction.Get("pred").Float(), predictions[0].Get("pred").Float(), 1e-4)
	})
}

// staysAlike is for rows whose keys seem to have no weight. Scores that are all alike show no order, and may
// be another client's. So further calls have to get them too, each for a random number of rows.
func (m *Model) staysAlike(ctx context.Context, instances [][]byte, first []gjson.Result) bool {
	const calls, mostAdded = 4, 128
	for range calls {
		added := slices.Repeat(instances[len(instances)-1:], rand.N(mostAdded))
		predictions, err := m.predict(ctx, slices.Concat(instances, added))
		if err != nil || !areAllAlike(append(predictions, first[0])) {
			return false
		}
	}
	return true
}

func areApart(a, b, tolerance float64) bool { return math.Abs(a-b) > tolerance*max(1, math.Abs(b)) }
