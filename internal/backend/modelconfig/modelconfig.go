// Package modelconfig reads Triton's model configuration, from a config.pbtxt
// or from a server, and says what follows from it for a client.
package modelconfig

//go:generate protoc -I ../../.. --go_out=../../.. --go_opt=paths=source_relative internal/backend/modelconfig/pb/config.proto

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/volley-inference/volley/internal/backend/modelconfig/pb"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// FileName is that of a model's configuration in its folder.
const FileName = "config.pbtxt"

const maxFileBytes = 4 << 20

// Config is a model's configuration.
type Config struct {
	*pb.Config
	// Folder is that of its file, if it has one.
	Folder string
}

// Read reads a config.pbtxt.
func Read(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err == nil && len(text) > maxFileBytes {
		err = fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	var c Config
	if err == nil {
		c, err = Parse(text)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	c.Folder = filepath.Dir(path)
	return c, nil
}

// Parse reads the text form.
func Parse(text []byte) (Config, error) {
	c := Config{Config: &pb.Config{}}
	return c, prototext.UnmarshalOptions{
		DiscardUnknown: true,
		RecursionLimit: 64,
	}.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), c.Config)
}

// ParseJSON reads what a server gives over REST.
func ParseJSON(data []byte) (Config, error) {
	c := Config{Config: &pb.Config{}}
	return c, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, c.Config)
}

// CheckFolder applies Triton's rule that a model is called as its folder is.
func (c Config) CheckFolder(folder string) error {
	absolute, err := filepath.Abs(folder)
	if name := filepath.Base(absolute); err == nil && c.GetName() != "" && c.GetName() != name {
		return fmt.Errorf("%s has the name %q, but its folder is %q; make them equal, or leave the name out",
			FileName, c.GetName(), name)
	}
	return err
}

// Labelled names the first output that has a file of labels, and that file.
func (c Config) Labelled() (output, file string) {
	for _, out := range c.GetOutput() {
		if out.GetLabelFilename() != "" {
			return out.GetName(), out.GetLabelFilename()
		}
	}
	return "", ""
}

var dataTypes = map[pb.DataType]model.DataType{
	pb.DataType_TYPE_BOOL:   model.Bool,
	pb.DataType_TYPE_STRING: model.Bytes,
	pb.DataType_TYPE_UINT8:  model.Uint8,
	pb.DataType_TYPE_UINT16: model.Uint16,
	pb.DataType_TYPE_UINT32: model.Uint32,
	pb.DataType_TYPE_UINT64: model.Uint64,
	pb.DataType_TYPE_INT8:   model.Int8,
	pb.DataType_TYPE_INT16:  model.Int16,
	pb.DataType_TYPE_INT32:  model.Int32,
	pb.DataType_TYPE_INT64:  model.Int64,
	pb.DataType_TYPE_FP16:   model.Float16,
	pb.DataType_TYPE_BF16:   model.BFloat16,
	pb.DataType_TYPE_FP32:   model.Float32,
	pb.DataType_TYPE_FP64:   model.Float64,
}

// Layout is a model's tensors as they travel.
type Layout struct {
	model.Spec
	// OneRow says that they have no batch axis, so that a call is one row.
	OneRow bool
	// Sequence is set for a model that keeps state. Its tensors then have an axis of steps in the Spec.
	Sequence *Sequence
}

type tensor interface {
	GetName() string
	GetDataType() pb.DataType
	GetDims() []int64
	GetIsShapeTensor() bool
}

// Layout refuses a model that cannot be used. rowAxis is the user's word that a
// leading -1 counts rows, in a model that does not batch.
func (c Config) Layout(rowAxis bool) (l Layout, err error) {
	limit := int(c.GetMaxBatchSize())
	if err := c.check(); err != nil {
		return l, err
	}
	l.Name = c.GetName()
	l.Decoupled = c.GetModelTransactionPolicy().GetDecoupled()
	l.MaxBatchSize = limit
	l.OneRow = limit == 0 && !rowAxis
	for _, in := range c.GetInput() {
		spec, err := describe(in, limit == 0 && rowAxis)
		if err != nil {
			return l, fmt.Errorf("input %q %w", in.GetName(), err)
		}
		spec.Optional = in.GetOptional()
		if in.GetFormat() != pb.Input_FORMAT_NONE {
			spec.Image = &model.Image{Format: strings.TrimPrefix(in.GetFormat().String(), "FORMAT_")}
		}
		l.Inputs = append(l.Inputs, spec)
	}
	for _, out := range c.GetOutput() {
		spec, err := describe(out, limit == 0 && rowAxis)
		if err != nil {
			return l, fmt.Errorf("output %q %w", out.GetName(), err)
		}
		l.Outputs = append(l.Outputs, spec)
	}

	if preferred := c.GetDynamicBatching().GetPreferredBatchSize(); len(preferred) > 0 && limit > 0 {
		l.BatchSize = int(slices.Max(preferred))
	}
	// One call more than the instances keeps them busy while a reply travels.
	l.Concurrency = min(c.instances(), 63) + 1
	if l.Decoupled {
		// Each row is a request of its own, so that its replies can be told apart.
		l.MaxBatchSize = 0
		l.BatchSize = max(16, limit)
	} else if l.OneRow {
		l.MaxBatchSize = 1
	}
	if c.GetSequenceBatching() != nil {
		l.addSteps(c)
	}
	return l, nil
}

func (c Config) check() error {
	batching := c.GetDynamicBatching()
	limit := c.GetMaxBatchSize()
	switch {
	case c.GetSequenceBatching() != nil && c.GetModelTransactionPolicy().GetDecoupled():
		return errors.New("it uses sequence batching and is decoupled, so its replies cannot be matched with steps")
	case limit < 0:
		return errors.New("its max_batch_size is negative")
	case limit > 0 && slices.ContainsFunc(batching.GetPreferredBatchSize(), func(size int32) bool {
		return size < 1 || size > limit
	}):
		return fmt.Errorf(
			"a preferred_batch_size in %v is not from 1 to its max_batch_size, %d, so Triton would not load it",
			batching.GetPreferredBatchSize(), limit)
	case batching.GetPreserveOrdering() && batching.GetPriorityLevels() > 1:
		return errors.New("it has both preserve_ordering and several priority_levels, so Triton would not load it")
	}
	return nil
}

func (c Config) instances() int {
	count := 0
	for _, group := range c.GetInstanceGroup() {
		if !group.GetPassive() {
			count += int(max(1, group.GetCount())) * max(1, len(group.GetGpus()))
		}
	}
	return max(1, count)
}

func describe(t tensor, dropRowAxis bool) (spec model.TensorSpec, err error) {
	spec = model.TensorSpec{Name: t.GetName(), Type: dataTypes[t.GetDataType()]}
	for _, size := range t.GetDims() {
		spec.Shape = append(spec.Shape, int(size))
	}
	switch {
	case t.GetIsShapeTensor():
		return spec, errors.New("is a shape tensor, which describes a whole batch and so cannot come from a row")
	case spec.Type == 0 || len(spec.Shape) == 0:
		return spec, errors.New("needs a data_type and dims")
	case !dropRowAxis:
		return spec, nil
	case spec.Shape[0] != -1:
		return spec, fmt.Errorf("has dims %v, which do not start with -1; leave %s out", spec.Shape, setting.RowAxis)
	}
	spec.Shape = spec.Shape[1:]
	return spec, nil
}

// Describe lists the shapes on the wire, for people.
func (l Layout) Describe(c Config) string {
	var text strings.Builder
	if runtime := strings.TrimSpace(c.GetPlatform() + " " + c.GetBackend()); runtime != "" {
		fmt.Fprintf(&text, "Runs on: %q\n", runtime)
	}
	switch {
	case l.Sequence != nil:
		fmt.Fprintf(&text, "Calls: a row is one sequence, with a request for each step; %d at once\n", l.MaxConcurrency)
		l.Inputs, l.Outputs = l.Sequence.Inputs, l.Sequence.Outputs
	case l.Decoupled:
		text.WriteString("Calls: a request for each row, with any number of replies\n")
	case l.OneRow:
		fmt.Fprintf(&text, "Calls: one row each, with no batch axis; %s says that a leading -1 counts rows\n",
			setting.RowAxis)
	case l.MaxBatchSize > 0:
		fmt.Fprintf(&text, "Calls: N rows, at most %d\n", l.MaxBatchSize)
	default:
		text.WriteString("Calls: N rows\n")
	}
	for i, spec := range slices.Concat(l.Inputs, l.Outputs) {
		role := "output"
		shape := fmt.Sprint(spec.Shape)
		if !l.OneRow {
			shape = strings.Replace("[N "+shape[1:], " ]", "]", 1)
		}
		if i < len(l.Inputs) {
			role = "input"
			shape = shape + inputNotes(spec, c)
		}
		fmt.Fprintf(&text, "On the wire: %s %q %s %s\n", role, spec.Name, spec.Type, shape)
	}
	return text.String()
}

func inputNotes(spec model.TensorSpec, c Config) (notes string) {
	if spec.Optional {
		notes = ", optional"
	}
	for _, in := range c.GetInput() {
		if in.GetName() == spec.Name && in.GetFormat() != pb.Input_FORMAT_NONE {
			notes += ", laid out as " + strings.TrimPrefix(in.GetFormat().String(), "FORMAT_")
		}
		if in.GetName() == spec.Name && in.GetReshape() != nil {
			notes += fmt.Sprintf(", which the server reshapes to %v", in.GetReshape().GetShape())
		}
	}
	return notes
}
