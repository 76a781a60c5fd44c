package oip

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

type jsonParameters struct {
	ContentType string `json:"content_type,omitempty"`
	Size        *int   `json:"binary_data_size,omitempty"`
	Binary      bool   `json:"binary_data,omitempty"`
	Classes     int    `json:"classification,omitempty"`
}

type jsonTensor struct {
	Name       string         `json:"name"`
	Datatype   string         `json:"datatype,omitempty"`
	Shape      []int          `json:"shape,omitzero"`
	Parameters jsonParameters `json:"parameters,omitzero"`
}

// appendOpen appends an object without its closing brace.
func appendOpen(dst []byte, object any) []byte {
	// These objects hold nothing that fails to encode.
	text, _ := json.Marshal(object) //nolint:errchkjson
	return append(dst, text[:len(text)-1]...)
}

// encodeREST writes the data by hand, since encoding/json refuses NaN. Binary
// tensors follow the first jsonLength bytes.
func encodeREST(r request) (body []byte, jsonLength int, err error) {
	d := r.dialect
	var binary [][]byte
	body = append(body, `{"inputs":[`...)
	for _, in := range r.inputs {
		tensor := jsonTensor{
			in.Name, datatypeOf(in.Type), in.Shape, jsonParameters{ContentType: d.contentTypeFor(in.Type)},
		}
		// Triton can misread a length that straddles two of its buffers, so text goes as JSON.
		if d.binary && (in.Type.Size() > 0 || firstNotText(in) >= 0 || slices.Contains(in.Data, 0)) {
			binary = append(binary, d.raw(in))
			tensor.Parameters.Size = new(len(binary[len(binary)-1]))
			body = append(appendOpen(body, tensor), "},"...)
			continue
		}
		body, err = d.appendData(append(appendOpen(body, tensor), `,"data":[`...), in)
		if err != nil {
			return nil, 0, fmt.Errorf("input %q: %w", in.Name, err)
		}
		body = append(body, "]},"...)
	}
	rest := struct {
		Outputs    []jsonTensor   `json:"outputs,omitempty"`
		Parameters map[string]any `json:"parameters,omitempty"`
	}{Parameters: d.restParameters()}
	for _, name := range d.outputs {
		parameters := jsonParameters{Binary: d.binary, Classes: d.classes}
		rest.Outputs = append(rest.Outputs, jsonTensor{Name: name, Parameters: parameters})
	}
	body[len(body)-1] = ']'
	if members := appendOpen(nil, rest)[1:]; len(members) > 0 {
		body = append(append(body, ','), members...)
	}
	body = append(body, '}')
	if len(binary) == 0 {
		return body, len(body), nil
	}
	return slices.Concat(append([][]byte{body}, binary...)...), len(body), nil
}

func firstNotText(t model.Tensor) int {
	for i := range len(t.Offsets) - 1 {
		if !utf8.Valid(t.Bytes(i)) {
			return i
		}
	}
	return -1
}

func (d *dialect) appendData(dst []byte, t model.Tensor) ([]byte, error) {
	if i := firstNotText(t); i >= 0 && !d.mlserver {
		return nil, fmt.Errorf("%s is not text, and this server's REST takes only JSON; use its gRPC address",
			errtext.Quote(t.Bytes(i)))
	}
	for i := range valueCount(t) {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch {
		case t.Type.Size() > 0:
			dst = d.appendNumber(dst, t, i)
		case t.Type == model.JSON && d.mlserver && !d.pdJSON:
			// An older MLServer passes values through that have no content type.
			dst = append(dst, t.Bytes(i)...)
		default:
			dst = table.AppendJSONString(dst, d.element(t, i))
		}
	}
	return dst, nil
}

func (d *dialect) appendNumber(dst []byte, t model.Tensor, i int) []byte {
	n := number.Load(t, i)
	switch {
	case t.Type == model.Bool:
		return strconv.AppendBool(dst, !n.IsZero())
	case !n.IsFloat:
		return n.AppendText(dst)
	case d.mlserver && n.IsNaN():
		return append(dst, "null"...)
	case d.mlserver && math.IsInf(n.Value, 0):
		return append(table.AppendPythonFloat(append(dst, '"'), n.Value), '"')
	}
	// Another server refuses a bare NaN or reads it; a null it might read as 0.
	return table.AppendPythonFloat(dst, n.Value)
}

func decodeREST(body []byte, jsonLength string) (decoded response, err error) {
	var binary []byte
	if jsonLength != "" {
		length, err := strconv.Atoi(jsonLength)
		if err != nil || length < 0 || length > len(body) {
			return decoded, errors.New("the model's reply has a wrong " + jsonLengthHeader)
		}
		body, binary = body[:length], body[length:]
	}
	reply, valid := laxjson.Parse(body)
	if !valid {
		return decoded, fmt.Errorf("the model's reply is not JSON: %s", errtext.Quote(body))
	}
	decoded.version = reply.Get("model_version").String()
	reply.Get("outputs").ForEach(func(_, item gjson.Result) bool {
		t := describeJSON(item)
		var out output
		out, err = newOutput(t.GetName(), t.GetDatatype(), contentTypeOf(t.GetParameters()), toInts(t.GetShape()))
		switch size := item.Get("parameters.binary_data_size"); {
		case err != nil:
		case !size.Exists():
			err = out.appendJSON(item.Get("data"), 0)
		case size.Int() < 0 || size.Int() > int64(len(binary)):
			err = errors.New("is cut short")
		default:
			err = out.setRaw(binary[:size.Int()])
			binary = binary[size.Int():]
		}
		decoded.outputs = append(decoded.outputs, out.Tensor)
		if err != nil {
			err = outputError(t.GetName(), err)
		}
		return err == nil
	})
	return decoded, err
}

const maxNesting = 32

// appendJSON flattens nested data. A null among floats is MLServer's NaN.
func (o *output) appendJSON(value gjson.Result, depth int) (err error) {
	switch {
	case value.IsArray() && depth < maxNesting:
		value.ForEach(func(_, item gjson.Result) bool { err = o.appendJSON(item, depth+1); return err == nil })
		return err
	case !value.Exists():
		return errors.New("has no data")
	case number.IsFloatType(o.Type):
		return o.appendFloat(value)
	}
	if value.Type == gjson.Null && o.Valid == nil {
		o.Valid = slices.Repeat([]bool{true}, valueCount(o.Tensor))
	}
	if o.Valid != nil {
		o.Valid = append(o.Valid, value.Type != gjson.Null)
	}
	switch {
	case o.Type.Size() == 0 && (value.Type == gjson.String || value.Type == gjson.Null):
		return o.appendBytes([]byte(value.Str))
	case o.Type.Size() == 0:
		return o.appendBytes([]byte(laxjson.Raw(value)))
	case value.Type == gjson.Null || o.Type == model.Bool && value.IsBool():
		return o.appendInteger(value.Uint(), false)
	}
	if signed, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
		return o.appendInteger(uint64(signed), signed < 0)
	}
	if unsigned, err := strconv.ParseUint(value.Raw, 10, 64); err == nil {
		return o.appendInteger(unsigned, false)
	}
	isWhole := value.Type == gjson.Number && laxjson.Float(value) == math.Trunc(value.Num)
	if isWhole && math.Abs(value.Num) <= 1<<53 {
		return o.appendInteger(uint64(int64(value.Num)), value.Num < 0)
	}
	return fmt.Errorf("holds %s, which is no %s", errtext.Quote(laxjson.Raw(value)), o.Type)
}

func (o *output) appendFloat(value gjson.Result) error {
	text := laxjson.Raw(value)
	switch value.Type {
	case gjson.Null:
		text = "NaN"
	case gjson.String:
		text = value.Str
	}
	parsed, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return fmt.Errorf("holds %s, which is no %s", errtext.Quote(laxjson.Raw(value)), o.Type)
	}
	// A value past the type's range is infinite, as it would be in a binary reply.
	o.Data, _ = number.Float(parsed).Append(o.Data, o.Type)
	return nil
}
