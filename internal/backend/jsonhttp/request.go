package jsonhttp

import (
	"fmt"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
	"github.com/volley-inference/volley/model"
)

func (c *caller) encode(inputs []model.Tensor) (request []byte, err error) {
	columns := make([]*table.Array, len(inputs))
	for i, t := range inputs {
		columns[i], err = tensors.ToArray(t)
		if err != nil {
			return nil, fmt.Errorf("input %q %w", t.Name, err)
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
			request = table.AppendServedJSON(request, columns[0], row)
		} else {
			request = appendObject(request, inputs, columns, row)
		}
	}
	request = append(request, ']')
	if c.requestKey != "" {
		request = append(request, '}')
	}
	return request, nil
}

func appendObject(dst []byte, inputs []model.Tensor, columns []*table.Array, row int) []byte {
	separator := byte('{')
	for i, column := range columns {
		dst = table.AppendJSONString(append(dst, separator), []byte(inputs[i].Name))
		dst = table.AppendServedJSON(append(dst, ':'), column, row)
		separator = ','
	}
	return append(dst, '}')
}
