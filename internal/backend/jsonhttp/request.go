package jsonhttp

import (
	"fmt"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

func (c *caller) encode(inputs []model.Tensor) (request []byte, err error) {
	columns := make([]*table.Array, len(inputs))
	for i, t := range inputs {
		columns[i], err = tensors.ToArray(t)
		if err != nil {
			return nil, fmt.Errorf("input %q %w", t.Name, err)
		}
		if f := columns[i].Field; f.IsText() && f.Meta(wire.TypeKey) == schema.JSON.String() {
			columns[i].Field = table.NewRawJSON(f.Name, 0)
		}
	}
	if c.requestKey != "" {
		request = remote.OpenObject(c.params, c.requestKey)
	}
	request = append(request, '[')
	for row := range columns[0].Len {
		if row > 0 {
			request = append(request, ',')
		}
		if len(columns) == 1 && c.requestKey != recordsKey {
			request = c.appendValue(request, columns[0], row)
		} else {
			request = c.appendObject(request, inputs, columns, row)
		}
	}
	request = append(request, ']')
	if c.requestKey != "" {
		request = append(request, '}')
	}
	return request, nil
}

func (c *caller) appendValue(dst []byte, column *table.Array, row int) []byte {
	if c.isTensorFlow {
		return table.AppendTensorFlowJSON(dst, column, row)
	}
	return table.AppendServedJSON(dst, column, row)
}

func (c *caller) appendObject(dst []byte, inputs []model.Tensor, columns []*table.Array, row int) []byte {
	separator := byte('{')
	for i, column := range columns {
		dst = table.AppendJSONString(append(dst, separator), []byte(inputs[i].Name))
		dst = c.appendValue(append(dst, ':'), column, row)
		separator = ','
	}
	return append(dst, '}')
}
