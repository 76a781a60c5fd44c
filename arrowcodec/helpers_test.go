package arrowcodec

import (
	"log/slog"
	"slices"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

var (
	col     = testkit.Col
	quiet   = slog.New(slog.DiscardHandler)
	float4  = arrow.PrimitiveTypes.Float32
	float8  = arrow.PrimitiveTypes.Float64
	int8s   = arrow.PrimitiveTypes.Int8
	int64s  = arrow.PrimitiveTypes.Int64
	texts   = arrow.BinaryTypes.String
	bools   = arrow.FixedWidthTypes.Boolean
	encText = &arrow.DictionaryType{IndexType: int8s, ValueType: texts}
)

const null = testkit.Null

func tensor(name string, dataType model.DataType, shape ...int) model.TensorSpec {
	return model.TensorSpec{Name: name, Type: dataType, Shape: shape}
}

func features(names ...string) model.TensorSpec {
	spec := tensor("x", model.Float32, len(names))
	for _, name := range names {
		spec.Features = append(spec.Features, model.Feature{Name: name})
	}
	return spec
}

// echoSpec describes a model that answers each input x with an equal saw_x.
func echoSpec(inputs ...model.TensorSpec) model.Spec {
	spec := model.Spec{Inputs: inputs}
	for _, in := range inputs {
		spec.Outputs = append(spec.Outputs, tensor("saw_"+in.Name, in.Type, in.Shape...))
	}
	return spec
}

func echo(inputs []model.Tensor) (reply model.Reply) {
	for _, in := range inputs {
		reply.Outputs = append(reply.Outputs, model.Tensor{
			Name: "saw_" + in.Name, Type: in.Type,
			Shape: slices.Clone(in.Shape), Data: slices.Clone(in.Data), Offsets: slices.Clone(in.Offsets),
		})
	}
	return reply
}

func newCodec(t testkit.Fataler, config Config, inputs ...model.TensorSpec) *Codec {
	t.Helper()
	codec, err := open(echoSpec(inputs...), config, quiet)
	testkit.Must(t, err)
	return codec
}

// score takes a payload through the echo model, three rows a call, and returns
// the result as the Arrow library reads it.
func score(t testkit.Fataler, codec *Codec, payload []byte) testkit.Table {
	t.Helper()
	m, err := codec.decode(payload)
	testkit.Must(t, err)
	defer m.Release()
	var answers []Answer
	var batch Batch
	for span := range m.Unfailed() {
		for from := span.From; from < span.To; from += 3 {
			to := min(from+3, span.To)
			batch.Reset()
			batch.Add(m, from, from+1)
			batch.Add(m, from, to)
			scores, err := codec.Check(echo(batch.Tensors()), batch.rows)
			testkit.Must(t, err)
			answers = append(answers, Answer{From: from, To: to, At: 1, Scores: scores})
		}
	}
	slices.Reverse(answers)
	result, err := m.resultStream(answers)
	testkit.Must(t, err)
	return testkit.ReadStream(t, result)
}

func scoreColumns(t testkit.Fataler, codec *Codec, columns ...testkit.Column) testkit.Table {
	t.Helper()
	return score(t, codec, testkit.Stream(t, columns...))
}

func wantFailed(t testkit.Fataler, result testkit.Table, row int, parts ...string) {
	t.Helper()
	testkit.WantText(t, result.Cells["_error"][row], parts...)
}

func csv(name, values string) testkit.Column {
	return testkit.Column{Name: name, Type: texts, Values: values, Metadata: map[string]string{"volley.cells": "text"}}
}

func open(spec model.Spec, config Config, log *slog.Logger) (*Codec, error) {
	plan, err := NewPlan(spec, config)
	if err != nil {
		return nil, err
	}
	return New(plan, log), nil
}

func parse(t testkit.Fataler, payload []byte) *table.Table {
	parsed, err := message.NewParser(64 << 20).Parse(payload)
	testkit.Must(t, err)
	return parsed
}

// decode takes Arrow or JSON.
func (c *Codec) decode(payload []byte) (*Message, error) {
	parsed, err := message.NewParser(c.config.MaxMessageBytes).Parse(payload)
	if err != nil {
		return nil, err
	}
	return c.Bind(parsed)
}

func (m *Message) resultStream(answers []Answer) ([]byte, error) {
	var scored result.Table
	if err := m.Result(&scored, answers); err != nil {
		return nil, err
	}
	typed, err := scored.InColumns()
	if err != nil {
		return nil, err
	}
	return ipc.Encode(&typed.Table), nil
}
