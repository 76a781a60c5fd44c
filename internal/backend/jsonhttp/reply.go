package jsonhttp

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/jsonvalues"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/model"
)

// toReply fails a row whose prediction is null, which also keeps such rows from deciding the columns.
func (c *caller) toReply(predictions []gjson.Result) (reply model.Reply, err error) {
	for row, prediction := range predictions {
		if prediction.Type == gjson.Null {
			reply.Failures = append(reply.Failures, model.Failure{Row: row, Reason: "the server's prediction is null"})
		}
	}
	if len(reply.Failures) < len(predictions) {
		reply.Outputs, err = c.decode(predictions)
	}
	return reply, err
}

// decode gives one output, or one for each key if the predictions are objects.
func (c *caller) decode(predictions []gjson.Result) (outputs []model.Tensor, err error) {
	if c.isTensorFlow && slices.ContainsFunc(predictions, isBytes) {
		output, err := bytesTensor(predictionName, predictions)
		return []model.Tensor{output}, err
	}
	keys, err := c.keysOf(predictions)
	if err != nil {
		return nil, err
	}
	if keys == nil {
		output, err := c.toTensor(predictionName, predictions)
		return []model.Tensor{output}, err
	}
	values := make([]gjson.Result, len(predictions))
	for _, key := range keys {
		for row, prediction := range predictions {
			values[row] = prediction.Get(gjson.Escape(key))
		}
		output, err := c.toTensor(key, values)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}

func (c *caller) toTensor(name string, values []gjson.Result) (model.Tensor, error) {
	if c.isTensorFlow && slices.ContainsFunc(values, isBytes) {
		return bytesTensor(name, values)
	}
	field := jsonvalues.TypeOf(values)
	if field == nil {
		return model.Tensor{}, remote.Mismatch("the values of %q in the reply are of several types", name)
	}
	return jsonvalues.Tensor(name, field, values)
}

// keysOf is nil for predictions that are no objects. The first reply fixes the keys, as they are the
// result's columns. One that comes only later is refused, since its values would be lost.
func (c *caller) keysOf(predictions []gjson.Result) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keys == nil && !slices.ContainsFunc(predictions, gjson.Result.IsObject) {
		return nil, nil
	}
	keys := slices.Clone(c.keys)
	for _, prediction := range predictions {
		if !prediction.IsObject() && prediction.Type != gjson.Null {
			return nil, remote.Mismatch("some predictions are objects, and one is not")
		}
		prediction.ForEach(func(key, _ gjson.Result) bool {
			if key.Exists() && !slices.Contains(keys, key.Str) {
				keys = append(keys, key.Str)
			}
			return len(keys) <= maxKeys
		})
	}
	switch {
	case len(keys) == 0 || len(keys) > maxKeys:
		return nil, remote.Mismatch("the predictions are objects with no key, or with more than %d", maxKeys)
	case c.keys != nil && len(keys) > len(c.keys):
		return nil, remote.Mismatch("a prediction has the key %s, which those of the first reply lacked; "+
			"have the server give every key in each", errtext.Quote(keys[len(c.keys)]))
	}
	c.keys = keys
	return keys, nil
}

const maxKeys = 4096
