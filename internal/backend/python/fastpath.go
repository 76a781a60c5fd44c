package python

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/backend/python/fast"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

const (
	// firstSampleRows are compared with Python before any is answered, and then sampleRows now and then.
	firstSampleRows, sampleRows = 256, 32
	// sampleEvery is in times of what a sample has taken.
	sampleEvery = 100
	// maxRoutes bounds the sets of types that are planned for.
	maxRoutes = 64
)

// fastPath scores with Volley's own engine, for as long as Python agrees.
type fastPath struct {
	host *host
	last *fast.Last
	// isOff is set by the first disagreement.
	isOff    atomic.Bool
	matrices sync.Pool

	// judging is held while Python plans or judges, so that one process is enough for both.
	judging sync.Mutex
	// routes has a *route for each set of column types.
	routes sync.Map
	count  int
}

// route is how columns of certain types reach the last step.
type route struct {
	// front is nil if Python runs those steps.
	front    *fast.Front
	isJudged atomic.Bool
	// due is when the next sample is, and belongs to the one that is judging.
	due time.Time
}

var errOff = errors.New("the fast path is off")

// newFastPath returns a nil path and the reason if the last step has to stay in Python.
func newFastPath(ctx context.Context, h *host) (_ *fastPath, why string, _ error) {
	a, err := h.ask(ctx, exportLast, nil)
	if err != nil || a.Why != "" {
		return nil, a.Why, err
	}
	last, whyNot := fast.NewLast(a.Last, a.parts)
	if whyNot != nil {
		return nil, whyNot.Error(), nil //nolint:nilerr // Python scores what the engine cannot.
	}
	f := &fastPath{host: h, last: last}
	f.matrices.New = func() any { return new(fast.Matrix) }
	return f, "", nil
}

// planFront takes no columns for those of a CSV file.
func (f *fastPath) planFront(ctx context.Context, columns [][]byte) (_ *fast.Front, why string, _ error) {
	a, err := f.host.ask(ctx, planFront, columns)
	if err != nil || a.Why != "" {
		return nil, a.Why, err
	}
	front, whyNot := fast.NewFront(a.Front, a.parts[0], a.parts[1], f.last.Width)
	if whyNot != nil {
		return nil, whyNot.Error(), nil //nolint:nilerr // Python runs what the engine cannot.
	}
	return front, "", nil
}

// call is one batch, as the host takes it and as arrays.
type call struct {
	streams [][]byte
	table.Batch
	*route
}

func (f *fastPath) newCall(ctx context.Context, streams [][]byte, rows int) (c call, err error) {
	c.streams = streams
	c.Rows = rows
	var types []byte
	for _, stream := range streams {
		column, err := tensors.ToArray(model.Tensor{Type: model.Arrow, Shape: []int{rows}, Data: stream})
		if err != nil {
			return c, err
		}
		c.Columns = append(c.Columns, *column)
		types = fmt.Append(types, column.Field.Name, column.Field.Type(), column.Field.Metadata)
	}
	c.route, err = f.routeFor(ctx, string(types), c)
	return c, err
}

func (f *fastPath) routeFor(ctx context.Context, types string, c call) (*route, error) {
	if known, ok := f.routes.Load(types); ok {
		return known.(*route), nil
	}
	f.judging.Lock()
	defer f.judging.Unlock()
	if known, ok := f.routes.Load(types); ok {
		return known.(*route), nil
	}
	if f.count == maxRoutes {
		return nil, errOff
	}
	first, err := c.take([]int{0})
	if err != nil {
		return nil, err
	}
	front, why, err := f.planFront(ctx, first)
	if err != nil {
		return nil, err
	}
	if why != "" && f.host.log.isNews(why) {
		f.host.log.log.Info("the steps before the model's last run in Python", "because", why)
	}
	r := &route{front: front}
	f.routes.Store(types, r)
	f.count++
	return r, nil
}

// take gives some rows as the host takes them.
func (c call) take(rows []int) (streams [][]byte, err error) {
	taken, err := c.Repeat(fast.Ranges(rows), table.MaxBytes)
	for _, column := range taken.Columns {
		streams = append(streams, tensors.AsArrow("", column).Data)
	}
	return streams, err
}

func (f *fastPath) transformInPython(ctx context.Context, c call) (*fast.Matrix, error) {
	a, err := f.host.ask(ctx, transform, c.streams)
	if err != nil {
		return nil, err
	}
	return fast.ReadMatrix(a.parts[0], f.last.Width)
}

// infer returns errOff for a call that Python has to score.
func (f *fastPath) infer(ctx context.Context, streams [][]byte, rows int) (reply model.Reply, err error) {
	c, err := f.newCall(ctx, streams, rows)
	if err != nil {
		return reply, err
	}
	scores, err := f.score(ctx, c)
	if err != nil {
		return reply, err
	}
	if err := f.judgeIfDue(ctx, c, scores); err != nil {
		return reply, err
	}
	if unsure := scores.Unsure(); unsure != nil {
		theirs, err := f.scoreInPython(ctx, c, unsure)
		if err != nil {
			return reply, err
		}
		scores.Replace(unsure, theirs)
	}
	if f.isOff.Load() {
		return reply, errOff
	}
	reply.Outputs, err = f.last.Tensors(scores)
	return reply, err
}

func (f *fastPath) score(ctx context.Context, c call) (*fast.Scores, error) {
	if c.front == nil {
		matrix, err := f.transformInPython(ctx, c)
		if err != nil {
			return nil, err
		}
		return f.last.Score(matrix), nil
	}
	matrix := f.matrices.Get().(*fast.Matrix)
	defer f.matrices.Put(matrix)
	c.front.Transform(matrix, c.Batch)
	return f.last.Score(matrix), nil
}

func (f *fastPath) scoreInPython(ctx context.Context, c call, rows []int) (*fast.Scores, error) {
	streams, err := c.take(rows)
	if err != nil {
		return nil, err
	}
	a, err := f.host.ask(ctx, scoreSome, streams)
	if err != nil {
		return nil, err
	}
	scores, err := f.last.Read(a.parts[0])
	if err != nil {
		return nil, f.turnOff(err)
	}
	return scores, nil
}

// judgeIfDue lets no call of a route pass before one has been compared with Python.
func (f *fastPath) judgeIfDue(ctx context.Context, c call, scores *fast.Scores) error {
	if !c.isJudged.Load() {
		f.judging.Lock()
	} else if !f.judging.TryLock() {
		return nil
	}
	defer f.judging.Unlock()
	began := time.Now()
	count := firstSampleRows
	if c.isJudged.Load() {
		count = sampleRows
	}
	if began.Before(c.due) || f.isOff.Load() {
		return nil
	}
	sample := scores.Sample(count)
	if sample == nil {
		return nil
	}
	theirs, err := f.scoreInPython(ctx, c, sample)
	if errors.Is(err, model.ErrRaised) {
		return f.turnOff(fmt.Errorf("it has scored a row on which Python raises %w", err))
	} else if err != nil {
		return err
	}
	if err := scores.Compare(theirs, sample...); err != nil {
		return f.turnOff(err)
	}
	c.due = began.Add(sampleEvery * time.Since(began))
	c.isJudged.Store(true)
	return nil
}

func (f *fastPath) turnOff(reason error) error {
	if !f.isOff.Swap(true) {
		f.host.log.log.Warn("Volley's engine disagrees with Python, which scores those rows and all later ones",
			"because", reason)
	}
	return errOff
}

func (f *fastPath) explain(ctx context.Context, streams [][]byte, rows int) ([]float64, error) {
	c, err := f.newCall(ctx, streams, rows)
	if errors.Is(err, errOff) || f.isOff.Load() {
		return nil, fmt.Errorf("%w: Volley's engine disagrees with Python on this model, and so cannot explain it",
			model.ErrMisconfigured)
	} else if err != nil {
		return nil, err
	}
	matrix := new(fast.Matrix)
	if c.front != nil {
		c.front.Transform(matrix, c.Batch)
	}
	if c.front == nil || !matrix.IsSure() {
		matrix, err = f.transformInPython(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	if !matrix.IsSure() {
		return nil, errors.New("the model's last step is given other things than numbers, so the row has no reasons")
	}
	return f.last.Explain(matrix), nil
}
