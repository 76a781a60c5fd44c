package oip

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

var le = binary.LittleEndian

var datatypes = map[model.DataType]string{
	model.Bool: "BOOL", model.Int8: "INT8", model.Int16: "INT16", model.Int32: "INT32", model.Int64: "INT64",
	model.Uint8: "UINT8", model.Uint16: "UINT16", model.Uint32: "UINT32", model.Uint64: "UINT64",
	model.Float16: "FP16", model.BFloat16: "BF16", model.Float32: "FP32", model.Float64: "FP64",
}

const bytesDatatype, contentTypeKey = "BYTES", "content_type"

func datatypeOf(t model.DataType) string {
	if t.Size() == 0 {
		return bytesDatatype
	}
	return datatypes[t]
}

// typeOf tells BYTES apart by MLServer's content type. Its "np" is an array of labels.
func typeOf(datatype, contentType string) (model.DataType, error) {
	if datatype == bytesDatatype {
		switch contentType {
		case "str", "np":
			return model.Text, nil
		case "datetime":
			return model.DateTime, nil
		case "pd_json":
			return model.JSON, nil
		}
		return model.Bytes, nil
	}
	for t, name := range datatypes {
		if name == datatype {
			return t, nil
		}
	}
	return 0, fmt.Errorf("has the unknown datatype %q", datatype)
}

// contentTypeFor is what MLServer needs to decode an input alike on both
// transports. The tag "np" would break a frame's number, and is implied elsewhere.
func (d *dialect) contentTypeFor(t model.DataType) string {
	switch {
	case !d.mlserver:
		return ""
	case t == model.Text:
		return "str"
	case t == model.Bytes:
		return "base64"
	case t == model.DateTime:
		return "datetime"
	case t == model.JSON && d.pdJSON:
		return "pd_json"
	}
	return ""
}

func contentTypeOf(parameters map[string]*pb.Parameter) string {
	return parameters[contentTypeKey].GetStringParam()
}

func withContentType(contentType string) map[string]*pb.Parameter {
	if contentType == "" {
		return nil
	}
	return map[string]*pb.Parameter{contentTypeKey: {Choice: &pb.Parameter_StringParam{StringParam: contentType}}}
}

func toInts(sizes []int64) []int {
	ints := make([]int, len(sizes))
	for i, size := range sizes {
		ints[i] = int(size)
	}
	return ints
}

// element is value i of a BYTES tensor as it travels.
func (d *dialect) element(t model.Tensor, i int) []byte {
	if d.mlserver && t.Type == model.Bytes {
		return base64.StdEncoding.AppendEncode(nil, t.Bytes(i))
	}
	return t.Bytes(i)
}

// raw lays a tensor out for gRPC and for the binary extension.
func (d *dialect) raw(t model.Tensor) []byte {
	if t.Type.Size() > 0 {
		return t.Data
	}
	data := make([]byte, 0, len(t.Data)+4*len(t.Offsets))
	for i := range len(t.Offsets) - 1 {
		value := d.element(t, i)
		data = append(le.AppendUint32(data, uint32(len(value))), value...)
	}
	return data
}

// output builds one tensor of a reply.
type output struct {
	model.Tensor
	isBase64 bool
}

func newOutput(name, datatype, contentType string, shape []int) (o output, err error) {
	o = output{model.Tensor{Name: name, Shape: shape}, contentType == "base64"}
	o.Type, err = typeOf(datatype, contentType)
	if o.Type.Size() == 0 {
		o.Offsets = []int{0}
	}
	return o, err
}

func (o *output) appendBytes(value []byte) (err error) {
	if !o.isBase64 {
		o.Data = append(o.Data, value...)
	} else {
		o.Data, err = base64.StdEncoding.AppendDecode(o.Data, value)
	}
	if err != nil {
		return errors.New("is tagged base64, but is not")
	}
	o.Offsets = append(o.Offsets, len(o.Data))
	return nil
}

func (o *output) setRaw(data []byte) error {
	if o.Type.Size() > 0 {
		o.Data = data
		return nil
	}
	for len(data) > 0 {
		if len(data) < 4 || int(le.Uint32(data)) > len(data)-4 {
			return errors.New("ends in the middle of a value")
		}
		end := 4 + int(le.Uint32(data))
		if err := o.appendBytes(data[4:end]); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

// appendInteger takes a two's complement value, which must fit.
func (o *output) appendInteger(value uint64, negative bool) error {
	bits := 8 * o.Type.Size()
	signed := number.IsSignedType(o.Type)
	fits := !negative && (bits == 64 || value>>bits == 0)
	if signed {
		fits = int64(value<<(64-bits))>>(64-bits) == int64(value) && negative == (int64(value) < 0)
	}
	if !fits {
		return fmt.Errorf("holds a number that is no %s", o.Type)
	}
	o.Data = le.AppendUint64(o.Data, value)[:len(o.Data)+bits/8]
	return nil
}

func outputError(name string, err error) error {
	return fmt.Errorf("output %q of the model's reply %w", name, err)
}

func valueCount(t model.Tensor) int {
	if size := t.Type.Size(); size > 0 {
		return len(t.Data) / size
	}
	return len(t.Offsets) - 1
}
