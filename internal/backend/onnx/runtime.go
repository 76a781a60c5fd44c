//go:build cgo

package onnx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	ort "github.com/yalue/onnxruntime_go"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/rowaxis"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/model"
)

var starting sync.Mutex

// start loads the library, once for the process.
func start(library string) error {
	starting.Lock()
	defer starting.Unlock()
	if ort.IsInitialized() {
		return nil
	}
	path, err := findLibrary(library)
	if err != nil {
		return err
	}
	ort.SetSharedLibraryPath(path)
	if err := ort.InitializeEnvironment(ort.WithLogLevelFatal()); err != nil {
		return fmt.Errorf("%s: %w; %s", path, err, installAdvice())
	}
	return ort.DisableTelemetry()
}

type session struct {
	*ort.DynamicAdvancedSession
	spec    model.Spec
	outputs []string
	// oneRow says that the tensors have no batch axis.
	oneRow bool
	rows   rowaxis.Finder
	path   string
}

// Load takes the inputs and outputs from the model. A first axis of open size
// counts the rows; without one, each row is a call.
func Load(path string, options Options) (Model, error) {
	if err := start(options.Library); err != nil {
		return nil, err
	}
	inputs, outputs, err := ort.GetInputOutputInfo(path)
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or ONNX Runtime %s does not support it: %w", ort.GetVersion(), err)
	}
	outputs, err = choose(outputs, options.Outputs)
	if err != nil {
		return nil, err
	}
	s := &session{spec: model.Spec{BatchSize: 256, Concurrency: 2}, outputs: namesOf(outputs), path: path}
	s.oneRow = slices.ContainsFunc(inputs, func(in ort.InputOutputInfo) bool {
		return len(in.Dimensions) == 0 || in.Dimensions[0] >= 0
	})
	if err := s.describe(inputs, outputs); err != nil {
		return nil, err
	}
	if err := s.open(namesOf(inputs), options.Threads); err != nil {
		return nil, err
	}
	s.correctOutputs()
	if options.Threads > 0 {
		// The calls then have to fill the cores.
		s.spec.Concurrency = 0
	}
	s.spec.BatchSize = min(s.spec.BatchSize, cmp.Or(options.BatchSize, s.spec.BatchSize))
	if options.RowByRow {
		s.spec.BatchSize = 1
	}
	return s, nil
}

func (s *session) open(inputs []string, threads int) error {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return err
	}
	defer func() { _ = options.Destroy() }()
	if err := options.SetIntraOpNumThreads(threads); err != nil {
		return err
	}
	s.DynamicAdvancedSession, err = ort.NewDynamicAdvancedSession(s.path, inputs, s.outputs, options)
	return err
}

func namesOf(infos []ort.InputOutputInfo) (names []string) {
	for _, info := range infos {
		names = append(names, info.Name)
	}
	return names
}

func choose(all []ort.InputOutputInfo, wanted []string) (chosen []ort.InputOutputInfo, err error) {
	if len(wanted) == 0 {
		return all, nil
	}
	for _, name := range wanted {
		at := slices.Index(namesOf(all), name)
		if at < 0 {
			return nil, fmt.Errorf("it has no output %q; %s can name %s",
				name, setting.Outputs, errtext.List(namesOf(all)))
		}
		chosen = append(chosen, all[at])
	}
	return chosen, nil
}

func (s *session) describe(inputs, outputs []ort.InputOutputInfo) error {
	if len(inputs) == 0 || len(outputs) == 0 {
		return errors.New("it has no inputs, or no outputs")
	}
	for _, info := range inputs {
		spec := s.specOf(info)
		if info.OrtValueType != ort.ONNXTypeTensor || spec.Type == 0 || len(info.Dimensions) == 0 {
			return fmt.Errorf(
				"input %q is no tensor of numbers or text with at least one axis, which is all that is supported",
				info.Name)
		}
		s.spec.Inputs = append(s.spec.Inputs, spec)
		if slices.Contains(spec.Shape, -1) || len(spec.Shape) > 1 {
			// Sequences and images cost far more for each row than a table does.
			s.spec.BatchSize = 32
		}
	}
	rankUnknown := false
	for _, info := range outputs {
		spec := s.specOf(info)
		switch {
		case info.OrtValueType == ort.ONNXTypeSequence:
			spec = model.TensorSpec{Name: info.Name, Type: model.Float32, Shape: []int{-1}}
		case info.OrtValueType != ort.ONNXTypeTensor, spec.Type == 0, spec.Type == model.Float16,
			spec.Type == model.BFloat16:
			// The Go binding copies only half of a 16-bit tensor.
			return fmt.Errorf("output %q (%s, %s) is not supported; leave it out with %s, or cast it to float32",
				info.Name, info.OrtValueType, info.DataType, setting.Outputs)
		case len(info.Dimensions) == 0:
			rankUnknown = true
		}
		s.spec.Outputs = append(s.spec.Outputs, spec)
	}
	if rankUnknown {
		s.spec.Outputs = nil
	}
	if s.oneRow {
		s.spec.BatchSize = 1
		s.spec.MaxBatchSize = 1
	}
	return nil
}

func (s *session) specOf(info ort.InputOutputInfo) model.TensorSpec {
	spec := model.TensorSpec{Name: info.Name, Type: dataTypes[info.DataType]}
	for axis, size := range info.Dimensions {
		if axis > 0 || s.oneRow {
			spec.Shape = append(spec.Shape, int(size))
		}
	}
	return spec
}

func (s *session) Spec() model.Spec { return s.spec }

// Classes implements added.Classifier.
func (s *session) Classes() added.Classes { return readClasses(s.path) }

func (s *session) Close() error { return s.Destroy() }

func (s *session) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	if s.oneRow {
		return s.call(ctx, inputs)
	}
	reply, err := s.rows.Infer(ctx, inputs, s.call)
	if err != nil && inputs[0].Shape[0] == 1 && strings.Contains(err.Error(), ort.ZeroShapeLengthError.Error()) {
		// A graph that ends in Squeeze drops the axis of a single row, and the binding cannot read that.
		reply, err = s.rows.Infer(ctx, rowaxis.RepeatRow(inputs, 0, 2), s.call)
		for i, t := range reply.Outputs {
			reply.Outputs[i] = rowaxis.WithoutLastRow(t)
		}
	}
	return reply, err
}

func (s *session) call(ctx context.Context, inputs []model.Tensor) (reply model.Reply, err error) {
	values := make([]ort.Value, len(inputs)+len(s.outputs))
	defer func() {
		for _, value := range values {
			// For an output with no axis, the binding leaves a nil pointer.
			if value != nil && !reflect.ValueOf(value).IsNil() {
				_ = value.Destroy()
			}
		}
	}()
	for i, t := range inputs {
		if s.oneRow {
			t.Shape = t.Shape[1:]
		}
		values[i], err = toValue(t)
		if err != nil {
			return reply, fmt.Errorf("input %q: %w", t.Name, err)
		}
	}
	if err := s.run(ctx, values[:len(inputs)], values[len(inputs):]); err != nil {
		return reply, err
	}
	for i, name := range s.outputs {
		t, err := fromValue(values[len(inputs)+i])
		if err != nil {
			return reply, fmt.Errorf("%w: output %q %w; leave it out with %s",
				model.ErrMisconfigured, name, err, setting.Outputs)
		}
		t.Name = name
		if _, hasRows := values[len(inputs)+i].(*ort.Sequence); s.oneRow && !hasRows {
			t.Shape = append([]int{1}, t.Shape...)
		}
		reply.Outputs = append(reply.Outputs, t)
	}
	return reply, nil
}

func (s *session) run(ctx context.Context, inputs, outputs []ort.Value) error {
	options, err := ort.NewRunOptions()
	if err != nil {
		return err
	}
	terminated := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { _ = options.Terminate(); close(terminated) })
	err = s.RunWithOptions(inputs, outputs, options)
	if !stop() {
		<-terminated
	}
	if err != nil && strings.Contains(err.Error(), "ailed to allocate") {
		err = fmt.Errorf("%w: %w", model.ErrTooLarge, err)
	}
	return errors.Join(err, options.Destroy())
}
