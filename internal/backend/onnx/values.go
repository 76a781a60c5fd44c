//go:build cgo

package onnx

import (
	"errors"
	"slices"

	ort "github.com/yalue/onnxruntime_go"

	"github.com/volley-inference/volley/model"
)

var dataTypes = map[ort.TensorElementDataType]model.DataType{
	ort.TensorElementDataTypeBool: model.Bool, ort.TensorElementDataTypeString: model.Text,
	ort.TensorElementDataTypeInt8: model.Int8, ort.TensorElementDataTypeInt16: model.Int16,
	ort.TensorElementDataTypeInt32: model.Int32, ort.TensorElementDataTypeInt64: model.Int64,
	ort.TensorElementDataTypeUint8: model.Uint8, ort.TensorElementDataTypeUint16: model.Uint16,
	ort.TensorElementDataTypeUint32: model.Uint32, ort.TensorElementDataTypeUint64: model.Uint64,
	ort.TensorElementDataTypeFloat16: model.Float16, ort.TensorElementDataTypeBFloat16: model.BFloat16,
	ort.TensorElementDataTypeFloat: model.Float32, ort.TensorElementDataTypeDouble: model.Float64,
}

func toValue(t model.Tensor) (ort.Value, error) {
	shape := make(ort.Shape, len(t.Shape))
	for i, size := range t.Shape {
		shape[i] = int64(size)
	}
	if slices.Contains(t.Shape, 0) {
		return nil, errors.New("the list is empty")
	}
	if t.Type == model.Text {
		return toStrings(t, shape)
	}
	for elementType, dataType := range dataTypes {
		if dataType == t.Type {
			if value, err := ort.NewCustomDataTensor(shape, t.Data, elementType); err == nil {
				return value, nil
			}
		}
	}
	return nil, errors.New("ONNX Runtime does not take it")
}

func toStrings(t model.Tensor, shape ort.Shape) (ort.Value, error) {
	if slices.Contains(t.Data, 0) {
		return nil, errors.New("the text holds a NUL character, at which ONNX Runtime would cut it off")
	}
	texts := make([]string, len(t.Offsets)-1)
	for i := range texts {
		texts[i] = string(t.Bytes(i))
	}
	value, err := ort.NewStringTensor(shape)
	if err != nil {
		return nil, err
	}
	return value, value.SetContents(texts)
}

// fromValue takes over the Go memory into which the binding has copied the value.
func fromValue(value ort.Value) (t model.Tensor, err error) {
	switch v := value.(type) {
	case *ort.Tensor[bool]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[int8]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[int16]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[int32]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[int64]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[uint8]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[uint16]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[uint32]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[uint64]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[float32]:
		t = model.NewTensor("", v.GetData())
	case *ort.Tensor[float64]:
		t = model.NewTensor("", v.GetData())
	case *ort.StringTensor:
		var texts []string
		texts, err = v.GetContents()
		t = model.NewTextTensor("", texts)
	case *ort.Sequence:
		return fromZipMap(v)
	default:
		return t, errors.New("has a type that is not supported")
	}
	t.Shape = nil
	for _, size := range value.GetShape() {
		t.Shape = append(t.Shape, int(size))
	}
	return t, err
}

// fromZipMap reads what skl2onnx makes of predict_proba: for each row, a map
// whose sorted keys are the classes.
func fromZipMap(sequence *ort.Sequence) (model.Tensor, error) {
	notZipMap := errors.New("is a sequence, but not of class probabilities")
	rows, err := sequence.GetValues()
	if err != nil || len(rows) == 0 {
		return model.Tensor{}, notZipMap
	}
	var all []float32
	for _, row := range rows {
		var values ort.Value
		if classes, ok := row.(*ort.Map); ok {
			_, values, _ = classes.GetKeysAndValues()
		}
		probabilities, ok := values.(*ort.Tensor[float32])
		if !ok {
			return model.Tensor{}, notZipMap
		}
		all = append(all, probabilities.GetData()...)
	}
	return model.NewTensor("", all, len(rows), len(all)/len(rows)), nil
}
