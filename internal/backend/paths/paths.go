// Package paths gives a model the files that a column names. They are read in each call, so that only
// the paths wait in a stream or a batch.
package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/internal/backend/rowaxis"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

const (
	// maxRows bounds the files that one call has open, and filesAtOnce those that it is waiting for.
	maxRows, filesAtOnce = 64, 16
)

// Reader serves one model, and its replicas.
type Reader struct {
	spec model.Spec
	// columns go by their names.
	columns  map[string]column
	memory   *semaphore.Weighted
	maxBytes int64
}

// column holds paths, and feeds an input.
type column struct {
	root  files.Root
	input model.TensorSpec
}

// New takes the root of each column, and the memory that all files that are held may have.
func New(ctx context.Context, spec model.Spec, roots map[string]string, maxBytes int) (*Reader, error) {
	r := &Reader{spec: spec, columns: map[string]column{}, maxBytes: int64(maxBytes)}
	r.memory = semaphore.NewWeighted(r.maxBytes)
	r.spec.Inputs = slices.Clone(spec.Inputs)
	r.spec.BatchSize = min(cmp.Or(spec.BatchSize, spec.MaxBatchSize, maxRows), maxRows)
	r.spec.Paths = slices.Sorted(maps.Keys(roots))
	for _, name := range r.spec.Paths {
		root, err := files.OpenRoot(ctx, roots[name])
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", setting.Files, errtext.Printable(roots[name]), err)
		}
		input, err := r.replaceInput(name)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", setting.Files, errtext.Printable(name), err)
		}
		r.columns[table.FoldName(name)] = column{root, input}
	}
	return r, nil
}

// replaceInput has the column feed the input of its name, or else the only one that can take a file.
func (r *Reader) replaceInput(name string) (input model.TensorSpec, err error) {
	if r.spec.Takes == model.Prompt || r.spec.Takes == model.Nothing {
		return input, errors.New("the model takes no file")
	}
	if len(r.spec.Inputs) == 0 {
		return model.TensorSpec{Type: model.Bytes}, nil
	}
	var names []string
	var able []int
	for at, in := range r.spec.Inputs {
		names = append(names, in.Name)
		if takesFile(in) && (r.spec.Takes == model.Tensors || table.FoldName(in.Name) == table.FoldName(name)) {
			able = append(able, at)
		}
	}
	at := schema.Place(name, names)
	if at < 0 && len(able) == 1 {
		at = able[0]
	}
	if !slices.Contains(able, at) {
		return input, fmt.Errorf("the column has to feed one input of images or bytes, and the model's are %s; "+
			"if several are such, give the column the name of one", errtext.List(names))
	}
	input = r.spec.Inputs[at]
	if input.Image != nil && input.Image.Refusal != "" {
		return input, errors.New("the files are images, and " + input.Image.Refusal)
	}
	r.spec.Inputs[at] = model.TensorSpec{Name: name, Type: model.Text, Image: input.Image}
	if isByteList(input) {
		// Files of different lengths make no tensor.
		r.spec.BatchSize = 1
		r.spec.MaxBatchSize = 1
	}
	return input, nil
}

func takesFile(in model.TensorSpec) bool {
	isOneValue := !slices.ContainsFunc(in.Shape, func(size int) bool { return size > 1 })
	isBytes := (in.Type == model.Bytes || in.Type == model.Arrow) && isOneValue
	return in.Image != nil || isBytes || isByteList(in)
}

// isByteList is how models that decode for themselves often take a file.
func isByteList(in model.TensorSpec) bool {
	return in.Type == model.Uint8 && slices.Equal(in.Shape, []int{-1})
}

// Wrap takes the model, or one of its replicas.
func (r *Reader) Wrap(m model.Model) model.Model { return wrapped{r, m} }

type wrapped struct {
	*Reader
	inner model.Model
}

func (w wrapped) Spec() model.Spec { return w.spec }

func (w wrapped) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	b := &batch{reasons: make([]error, inputs[0].Shape[0]), maxBytes: w.maxBytes, files: map[int][]file{}}
	defer b.close()
	for i, t := range inputs {
		if c, isPaths := w.columns[table.FoldName(t.Name)]; isPaths {
			if err := b.open(ctx, i, t, c.root); err != nil {
				return model.Reply{}, err
			}
		}
	}
	if len(b.files) < len(w.columns) {
		return model.Reply{}, fmt.Errorf("%w: %s names a column that is not among the model's; add it to %s",
			model.ErrMisconfigured, setting.Files, setting.Features)
	}
	bytes := b.bytes()
	if bytes > w.maxBytes/2 && len(b.reasons) > 1 {
		return model.Reply{}, fmt.Errorf("%w: its files have %d MiB", model.ErrTooLarge, bytes>>20)
	}
	if err := w.memory.Acquire(ctx, min(bytes, w.maxBytes)); err != nil {
		return model.Reply{}, err
	}
	defer w.memory.Release(min(bytes, w.maxBytes))
	inputs = slices.Clone(inputs)
	for i := range b.files {
		contents, err := b.read(i)
		if err != nil {
			return model.Reply{}, err
		}
		inputs[i] = w.columns[table.FoldName(inputs[i].Name)].feed(contents, inputs[i])
	}
	return rowaxis.InferAllBut(ctx, w.inner.Infer, inputs, b.reasons)
}

// feed gives the contents the form that the input has.
func (c column) feed(contents, paths model.Tensor) model.Tensor {
	contents.Name = cmp.Or(c.input.Name, paths.Name)
	switch {
	case paths.Type == model.Arrow:
		array, _ := tensors.ToArray(contents)
		array.Field.Name = contents.Name
		return tensors.AsArrow(contents.Name, *array)
	case isByteList(c.input):
		return model.NewTensor(contents.Name, contents.Data, 1, len(contents.Data))
	case c.input.Image == nil:
		contents.Shape = append(contents.Shape, slices.Repeat([]int{1}, len(c.input.Shape))...)
	}
	return contents
}
