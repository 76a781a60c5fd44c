package angelserving

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/angel"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

func appendList[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = append(dst, '[')
	for _, item := range items {
		dst = append(appendItem(dst, item), ',')
	}
	dst[len(dst)-1] = ']'
	return dst
}

func appendKey(dst []byte, key int64) []byte { return strconv.AppendInt(dst, key, 10) }

// appendValue writes no exponent, and always a point, which is what the server's parser is sure of.
func appendValue(dst []byte, value float64) []byte {
	dst = strconv.AppendFloat(dst, value, 'f', -1, 64)
	if value == math.Trunc(value) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// inferSparse sends the rows that have every feature as dense instances. The two
// forms cannot share a request.
func (m *Model) inferSparse(ctx context.Context, t model.Tensor) ([]model.Tensor, error) {
	dense := &form{isDense: true, largest: map[int64]float64{}, contrast: &m.denseContrast}
	sparse := &form{largest: map[int64]float64{}, contrast: &m.sparseContrast}
	allValues := number.Floats(t)
	for row := range t.Shape[0] {
		keys := t.Keys[t.Offsets[row]:t.Offsets[row+1]]
		values := allValues[t.Offsets[row]:t.Offsets[row+1]]
		if len(keys) == t.Shape[1] {
			dense.add(row, keys, values)
		} else {
			sparse.add(row, keys, values)
		}
	}

	var outputs []model.Tensor
	for _, spec := range angel.Outputs() {
		outputs = append(outputs, model.NewTensor(spec.Name, make([]float64, t.Shape[0])))
	}
	for _, f := range []*form{dense, sparse} {
		if len(f.rows) == 0 {
			continue
		}
		predictions, err := m.predictOwn(ctx, f)
		for i := 0; i < len(predictions) && err == nil; i++ {
			err = readPrediction(predictions[i], i, outputs, f.rows[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

func readPrediction(prediction gjson.Result, position int, outputs []model.Tensor, row int) error {
	if sid := prediction.Get("sid").String(); sid != strconv.Itoa(position) {
		return fmt.Errorf("the server's answer %d is marked as that of row %s", position, errtext.Quote(sid))
	}
	for _, out := range outputs {
		value, err := strconv.ParseFloat(prediction.Get(out.Name).String(), 64)
		if err != nil {
			return fmt.Errorf("the server's answer has no number under %q", out.Name)
		}
		model.Values[float64](out)[row] = value
	}
	return nil
}

// inferNamed quotes every value. The server casts them all to the type of one
// field, and only from text does that either work or fail, and never truncate.
func (m *Model) inferNamed(ctx context.Context, inputs []model.Tensor) ([]model.Tensor, error) {
	instances := make([][]byte, inputs[0].Shape[0])
	for _, t := range inputs {
		texts, err := textsOf(t)
		if err != nil {
			return nil, err
		}
		for row, text := range texts {
			if instances[row] == nil {
				instances[row] = []byte(`{"values":{`)
			} else {
				instances[row] = append(instances[row], ',')
			}
			instances[row] = table.AppendJSONString(append(table.AppendJSONString(instances[row], []byte(t.Name)),
				':'), text)
		}
	}
	for row := range instances {
		instances[row] = append(instances[row], "}}"...)
	}
	predictions, err := m.predict(ctx, instances)
	if err != nil {
		return nil, err
	}
	return m.namedOutputs(predictions)
}

func textsOf(t model.Tensor) (texts [][]byte, err error) {
	switch t.Type {
	case model.Text:
		for row := range t.Shape[0] {
			texts = append(texts, t.Bytes(row))
		}
	case model.Int64:
		for _, value := range model.Values[int64](t) {
			texts = append(texts, appendKey(nil, value))
		}
	default:
		for _, value := range number.Floats(t) {
			if math.IsInf(value, 0) {
				return nil, fmt.Errorf("field %q is infinite, which Angel Serving cannot take", t.Name)
			}
			if math.IsNaN(value) {
				return nil, fmt.Errorf(
					"field %q is null or NaN, and Angel Serving has no missing value; set one with %s",
					t.Name, setting.Fill)
			}
			texts = append(texts, appendValue(nil, value))
		}
	}
	return texts, nil
}

const notAvailable = "N/A"

// namedOutputs takes an output for a number if its first value is written as
// Java writes a double. All others stay text.
func (m *Model) namedOutputs(predictions []gjson.Result) (outputs []model.Tensor, err error) {
	rows := make([]map[string]gjson.Result, len(predictions))
	for i, prediction := range predictions {
		rows[i] = prediction.Map()
	}
	for _, name := range slices.Sorted(maps.Keys(rows[0])) {
		texts := make([]string, len(rows))
		valid := make([]bool, len(rows))
		numbers := make([]float64, len(rows))
		for i, row := range rows {
			valid[i] = row[name].Exists() && row[name].String() != notAvailable
			if !valid[i] {
				continue
			}
			texts[i] = row[name].String()
			numbers[i], err = strconv.ParseFloat(texts[i], 64)
			if _, known := m.isNumber[name]; !known {
				m.isNumber[name] = err == nil && strings.ContainsAny(texts[i], ".N")
			}
			if err != nil && m.isNumber[name] {
				return nil, fmt.Errorf("output %q is %s, and was a number before", name, errtext.Quote(texts[i]))
			}
		}
		out := model.NewTextTensor(name, texts)
		if m.isNumber[name] {
			out = model.NewTensor(name, numbers)
		} else {
			// One that has had no value yet has become a text column by now.
			m.isNumber[name] = false
		}
		out.Valid = valid
		outputs = append(outputs, out)
	}
	return outputs, nil
}
