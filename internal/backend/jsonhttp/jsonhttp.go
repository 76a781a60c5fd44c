// Package jsonhttp calls a model that takes a JSON list of rows, and answers with a list of as many.
package jsonhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/model"
)

const (
	predictionName = "prediction"
	// recordsKey is MLflow's for a data frame, whose rows are objects even with one column.
	recordsKey = "dataframe_records"
	mlflowPath = "/invocations"
)

// Options name the keys of the two lists. Nil is the default, and empty a bare array.
type Options struct {
	RequestKey  *string `json:",omitempty"`
	ResponseKey *string `json:",omitempty"`
}

type caller struct {
	requestKey, responseKey string
	params                  []remote.Param
	isTensorFlow            bool

	mu sync.Mutex
	// keys are those of the objects in the replies. They are nil until one has shown them.
	keys []string
}

// Open asks only whether the server is there. The model declares no inputs or outputs.
func Open(ctx context.Context, a remote.Address, server remote.Options, options Options) (*remote.Endpoints, error) {
	usualKey := "instances"
	if strings.HasSuffix(a.Path, mlflowPath) {
		// Under any other key, MLflow neither decodes bytes nor keeps all nulls.
		usualKey = recordsKey
	}
	c := &caller{
		requestKey:  *cmp.Or(options.RequestKey, &usualKey),
		responseKey: *cmp.Or(options.ResponseKey, new("predictions")),
	}
	var err error
	c.params, err = server.ParseParams(c.requestKey)
	if err != nil {
		return nil, err
	}
	if c.requestKey == "" && len(c.params) > 0 {
		return nil, fmt.Errorf("a bare array has no place for %s; give a %s", setting.Params, setting.RequestKey)
	}
	spec := model.Spec{Name: NameIn(a), Takes: model.Records, Runs: model.OnJSONServer}
	m, err := remote.OpenEndpoints(ctx, a, server, spec, c.call)
	if err != nil {
		return nil, err
	}
	c.isTensorFlow, err = isTensorFlow(ctx, m, a.Path)
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// NameIn is the end of the path, which TensorFlow Serving and KServe follow with :predict.
func NameIn(a remote.Address) string {
	name, _, _ := strings.Cut(a.Path[strings.LastIndex(a.Path, "/")+1:], ":")
	return cmp.Or(name, "model")
}

func (c *caller) call(ctx context.Context, e *remote.Endpoint, inputs []model.Tensor) (model.Reply, error) {
	request, err := c.encode(inputs)
	if err != nil {
		return model.Reply{}, err
	}
	reply, err := e.Post(ctx, request)
	if refusal, ok := errors.AsType[*remote.Refusal](err); ok && refusal.Status/100 == 4 && !e.HasAnswered() {
		err = fmt.Errorf("%w; if no row passes, check %s, which is %q", err, setting.RequestKey, c.requestKey)
	}
	if err != nil {
		return model.Reply{}, err
	}
	list := reply
	if c.responseKey != "" {
		list = reply.Get(gjson.Escape(c.responseKey))
	}
	if !list.IsArray() {
		return model.Reply{}, remote.Mismatch("the reply has no list under %q, but is %s; correct %s, "+
			"which is empty for a bare array", c.responseKey, e.Quote(laxjson.Raw(reply)), setting.ResponseKey)
	}
	predictions := list.Array()
	if rows := inputs[0].Shape[0]; len(predictions) != rows {
		return model.Reply{}, remote.Mismatch("the reply has %d predictions for %d rows", len(predictions), rows)
	}
	return c.toReply(predictions)
}
