package openai

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/prompt"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

const (
	embeddingName = "embedding"
	// embeddingRows is the most that Text Embeddings Inference takes by default.
	embeddingRows = 32
)

type embedder struct {
	params []remote.Param
	prompt prompt.Template
	// length is that of the first embedding, or zero.
	length atomic.Int64
}

func newEmbedder(params []remote.Param, options Options) (spec model.Spec, call remote.Caller, err error) {
	m := &embedder{params: params, prompt: prompt.Of("", "text")}
	spec = model.Spec{
		Outputs:   []model.TensorSpec{{Name: embeddingName, Type: model.Float32, Shape: []int{-1}}},
		BatchSize: embeddingRows,
	}
	if options.Prompt != "" {
		spec.Takes = model.Prompt
		m.prompt, err = prompt.Parse(options.Prompt, setting.Prompt)
	}
	if err == nil {
		spec.Inputs, err = prompt.Inputs(m.prompt)
	}
	return spec, m.call, err
}

func (m *embedder) call(ctx context.Context, e *remote.Endpoint, inputs []model.Tensor) (model.Reply, error) {
	texts, err := prompt.Rows(inputs)
	if err != nil {
		return model.Reply{}, err
	}
	rows := len(texts)
	request := remote.OpenObject(m.params, "input")
	separator := byte('[')
	for _, row := range texts {
		request = table.AppendJSONString(append(request, separator), []byte(m.prompt.Fill(row)))
		separator = ','
	}
	reply, err := post(ctx, e, append(request, "]}"...))
	if err != nil {
		return failRowIfNamed(e, rows, err)
	}

	items := reply.Get("data").Array()
	if len(items) != rows {
		return model.Reply{}, remote.Mismatch("the reply has %d embeddings for %d texts: %s",
			len(items), rows, e.Quote(reply.Raw))
	}
	embeddings, err := m.inOrder(items)
	if err != nil {
		return model.Reply{}, err
	}
	output := model.NewTensor(embeddingName, slices.Concat(embeddings...), rows, len(embeddings[0]))
	return model.Reply{Outputs: []model.Tensor{output}, Usage: usageIn(reply)}, nil
}

func (m *embedder) inOrder(items []gjson.Result) ([][]float32, error) {
	embeddings := make([][]float32, len(items))
	for _, item := range items {
		// A server that makes its JSON of protobuf leaves out a zero.
		index, err := strconv.Atoi(cmp.Or(item.Get("index").Raw, "0"))
		if err != nil || index < 0 || index >= len(items) || embeddings[index] != nil {
			return nil, remote.Mismatch("an embedding's index is missing, repeated or out of range")
		}
		embedding, err := readEmbedding(item.Get("embedding"))
		if err != nil {
			return nil, err
		}
		m.length.CompareAndSwap(0, int64(len(embedding)))
		if first := int(m.length.Load()); len(embedding) != first {
			return nil, remote.Mismatch("an embedding has %d numbers, and the first had %d", len(embedding), first)
		}
		embeddings[index] = embedding
	}
	return embeddings, nil
}

// readEmbedding takes a list, or the base64 that encoding_format may ask for.
func readEmbedding(value gjson.Result) (embedding []float32, err error) {
	if value.Type == gjson.String {
		var data []byte
		data, err = base64.StdEncoding.DecodeString(value.Str)
		embedding = make([]float32, (len(data)+3)/4)
		if err == nil {
			_, err = binary.Decode(data, binary.LittleEndian, embedding)
		}
	} else if value.IsArray() {
		value.ForEach(func(_, item gjson.Result) bool {
			if item.Type != gjson.Number {
				// That is how llama.cpp writes NaN.
				err = errors.New("it holds " + errtext.Quote(item.Raw))
			}
			embedding = append(embedding, float32(laxjson.Float(item)))
			return err == nil
		})
	}
	if err != nil || len(embedding) == 0 {
		return nil, remote.Mismatch("an embedding is no list of numbers: %w", cmp.Or(err, errors.New("it has none")))
	}
	return embedding, nil
}
