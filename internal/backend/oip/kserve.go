package oip

import (
	"errors"
	"fmt"

	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// adaptToKServe is for its Python servers. Those that declare no inputs read only the
// first tensor of a call, unless that is marked as a data frame.
func (m *Model) adaptToKServe(d *dialect, contentType string) {
	spec := &m.layout.Spec
	// They have this extension, and do not say so. Their JSON has no NaN.
	d.binary = true
	spec.Runs = model.OnServer
	if contentType == "" && len(spec.Inputs) == 0 {
		contentType = "pd"
	}
	d.contentType = contentType
	switch {
	case contentType == "pd":
		d.typedContents = true
		spec.DataFrame = &model.DataFrame{NoJSON: fmt.Sprintf(
			"KServe cannot be sent None or a nested value (a list of all the features needs %s)",
			setting.ContentType.With("np"))}
		for i := range spec.Inputs {
			spec.Inputs[i].Shape = nil
		}
	case contentType == "np" && len(spec.Inputs) == 0:
		spec.Inputs = []model.TensorSpec{oneArray}
	}
}

// checkForKServe refuses the columns that its frames would hold as text.
func checkForKServe(inputs []model.Tensor) error {
	for _, t := range inputs {
		if t.Type == model.DateTime || t.Type == model.Bytes {
			return fmt.Errorf("%w: KServe would read column %q as text, and not as %s; "+
				"if that is right, give it type: text under %s", model.ErrMisconfigured, t.Name, t.Type, setting.Inputs)
		}
	}
	return nil
}

var errNoContents = errors.New("16-bit floats cannot be sent to KServe in a data frame")

// fillContents gives the tensors their typed form, which is the only one that KServe makes frames of.
func fillContents(message *pb.InferRequest, inputs []model.Tensor) (err error) {
	message.RawInputContents = nil
	for i, t := range inputs {
		message.Inputs[i].Contents, err = contentsOf(t)
		if err != nil {
			return err
		}
	}
	return nil
}

func contentsOf(t model.Tensor) (*pb.Contents, error) {
	c := &pb.Contents{}
	for i := range valueCount(t) {
		if t.Type.Size() == 0 {
			c.BytesContents = append(c.BytesContents, t.Bytes(i))
			continue
		}
		value := number.Load(t, i)
		switch t.Type {
		case model.Bool:
			c.BoolContents = append(c.BoolContents, !value.IsZero())
		case model.Int8, model.Int16, model.Int32:
			c.IntContents = append(c.IntContents, int32(value.Float64()))
		case model.Uint8, model.Uint16, model.Uint32:
			c.UintContents = append(c.UintContents, uint32(value.Magnitude))
		case model.Int64:
			c.Int64Contents = append(c.Int64Contents, int64(le.Uint64(t.Data[8*i:])))
		case model.Uint64:
			c.Uint64Contents = append(c.Uint64Contents, value.Magnitude)
		case model.Float32:
			c.Fp32Contents = append(c.Fp32Contents, float32(value.Value))
		case model.Float64:
			c.Fp64Contents = append(c.Fp64Contents, value.Value)
		default:
			return nil, fmt.Errorf("%w: %w", model.ErrMisconfigured, errNoContents)
		}
	}
	return c, nil
}
