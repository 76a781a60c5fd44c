// Package images lets a model take image files. It decodes them in each call, on all cores.
package images

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/internal/backend/rowaxis"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// Options stand in for what the model's folder says.
type Options struct {
	Fit   string `json:",omitempty"`
	Scale string `json:",omitempty"`
}

// Decoder serves one model, and its replicas.
type Decoder struct {
	spec model.Spec
	// recipes go by the name of an input.
	recipes map[string]*recipe
	cores   *semaphore.Weighted
	memory  *semaphore.Weighted
	// maxBytes is what all images that are being decoded may take. One alone may take twice that.
	maxBytes int
}

// New is nil for a model that has no input with the shape of an image. The preprocessor may not exist.
func New(spec model.Spec, preprocessor Preprocessor, options Options, maxBytes int) *Decoder {
	d := &Decoder{
		spec:     spec,
		recipes:  map[string]*recipe{},
		cores:    semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0))),
		memory:   semaphore.NewWeighted(int64(maxBytes)),
		maxBytes: maxBytes,
	}
	d.spec.Inputs = slices.Clone(spec.Inputs)
	for i, in := range spec.Inputs {
		l, isImage := layoutOf(in, preprocessor.Exists())
		d.spec.Inputs[i].Image = nil
		if !isImage || spec.Takes != model.Tensors {
			continue
		}
		r, err := newRecipe(l, preprocessor, options)
		d.recipes[in.Name] = r
		d.spec.Inputs[i].Image = &model.Image{Bytes: r.bytes()}
		if err != nil {
			d.spec.Inputs[i].Image.Refusal = err.Error()
		}
	}
	if len(d.recipes) == 0 {
		return nil
	}
	return d
}

// Describe says, for people, what becomes of an image.
func (d *Decoder) Describe() (text string) {
	for _, in := range d.spec.Inputs {
		if in.Image != nil && in.Image.Refusal == "" {
			text += fmt.Sprintf("An image for %q %s\n", in.Name, d.recipes[in.Name].describe())
		}
	}
	return text
}

// Wrap takes the model, or one of its replicas.
func (d *Decoder) Wrap(m model.Model) model.Model { return wrapped{d, m} }

type wrapped struct {
	*Decoder
	inner model.Model
}

func (w wrapped) Spec() model.Spec { return w.spec }

func (w wrapped) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	inputs = slices.Clone(inputs)
	reasons := make([]error, inputs[0].Shape[0])
	for i, t := range inputs {
		if r := w.recipes[t.Name]; r != nil && t.Type == model.Bytes {
			inputs[i] = w.decodeAll(ctx, t, r, reasons)
		}
	}
	if ctx.Err() != nil {
		return model.Reply{}, ctx.Err()
	}
	return rowaxis.InferAllBut(ctx, w.inner.Infer, inputs, reasons)
}

// decodeAll gives a reason to each row that fails.
func (d *Decoder) decodeAll(ctx context.Context, files model.Tensor, r *recipe, reasons []error) model.Tensor {
	t := model.Tensor{Name: files.Name, Type: r.dataType, Shape: r.shape(len(reasons))}
	t.Data = make([]byte, len(reasons)*r.bytes())
	var decoding sync.WaitGroup
	for row := range reasons {
		if d.cores.Acquire(ctx, 1) != nil {
			break
		}
		decoding.Go(func() {
			defer d.cores.Release(1)
			reasons[row] = cmp.Or(reasons[row], d.decode(ctx, files.Bytes(row), r, t.Data[row*r.bytes():][:r.bytes()]))
		})
	}
	decoding.Wait()
	return t
}

func (d *Decoder) decode(ctx context.Context, data []byte, r *recipe, into []byte) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("the image is damaged: %v", panicked)
		}
	}()
	f, err := inspect(data)
	if err != nil {
		return err
	}
	needed := f.bytes() + r.bytesToResize(f)
	if needed > float64(2*d.maxBytes) {
		return fmt.Errorf("the image has %d by %d pixels, which take %.0f MiB to decode; make it smaller, or raise %s",
			f.Width, f.Height, needed/(1<<20), setting.FileMemory)
	}
	reserved := int64(min(int(needed), d.maxBytes))
	if err := d.memory.Acquire(ctx, reserved); err != nil {
		return err
	}
	defer d.memory.Release(reserved)
	picture, err := f.pixels()
	if err == nil {
		r.write(into, r.fit(picture, f))
	}
	return err
}
