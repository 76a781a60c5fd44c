// Package text runs a Hugging Face folder in process: it tokenizes a text column, calls the ONNX
// model, and pools what that gives for each token.
package text

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/onnx"
	"github.com/volley-inference/volley/internal/tokenize"
	"github.com/volley-inference/volley/model"
)

const (
	// TokensInput is the ONNX model's input for the ids.
	TokensInput = "input_ids"

	// logitsOutput is that of a classifier from transformers.
	logitsOutput = "logits"

	// batchTokens is enough to keep a core busy, and is scored within seconds by a large model.
	batchTokens = 1024
	batchRows   = 128
	// tokenBytes is how model.Spec counts them.
	tokenBytes = 8
)

// Options stand in for what the folder says.
type Options struct {
	Pooling   string `json:",omitempty"`
	Normalize *bool  `json:",omitempty"`
	MaxLength int    `json:",omitempty"`
	// Truncate is true if it is nil.
	Truncate *bool `json:",omitempty"`
	// IsFed, if set, tells whether the user has a text for a model that could take token ids too.
	IsFed func() bool `json:"-"`
}

// IsZero holds if the user has given none.
func (o Options) IsZero() bool {
	return o.Pooling == "" && o.Normalize == nil && o.MaxLength == 0 && o.Truncate == nil
}

// Model takes a text, and gives its embedding or the graph's own outputs.
type Model struct {
	graph     onnx.Model
	tokenizer *tokenize.Tokenizer
	settings  settings
	spec      model.Spec
	// embedding is nil if the graph's outputs have no axis of tokens.
	embedding *embedding
}

// Load takes over the graph, and closes it after an error.
func Load(folder string, graph onnx.Model, options Options) (*Model, error) {
	m := &Model{graph: graph}
	if err := m.load(folder, options); err != nil {
		return nil, errors.Join(err, graph.Close())
	}
	return m, nil
}

func (m *Model) load(folder string, options Options) error {
	data, err := os.ReadFile(filepath.Join(folder, TokenizerFile))
	if err == nil {
		m.tokenizer, err = tokenize.Load(data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", TokenizerFile, err)
	}
	m.settings, err = readSettings(folder, m.tokenizer, options)
	if err != nil {
		return err
	}
	if err := checkInputs(m.graph.Spec().Inputs); err != nil {
		return err
	}
	m.spec = model.Spec{
		Inputs:        []model.TensorSpec{{Name: "text", Type: model.Text, AnyText: true}},
		BatchSize:     batchRows,
		MaxBatchBytes: tokenBytes * max(batchTokens, m.settings.limit),
		CountTokens:   m.countTokens,
	}
	if m.graph.Spec().BatchSize == 1 {
		m.spec.BatchSize = 1
		m.spec.MaxBatchSize = m.graph.Spec().MaxBatchSize
	}
	return m.chooseOutputs(options)
}

// Spec implements model.Model.
func (m *Model) Spec() model.Spec { return m.spec }

// Close frees the graph.
func (m *Model) Close() error { return m.graph.Close() }

// Describe says, for people, what becomes of a text.
func (m *Model) Describe() string {
	text := fmt.Sprintf("A text is cut at %d tokens", m.settings.limit)
	if !m.settings.truncates {
		text = fmt.Sprintf("A text of more than %d tokens fails", m.settings.limit)
	}
	if m.embedding != nil {
		text += fmt.Sprintf("; pooling: %s; normalized: %t", m.embedding.pooling, m.embedding.normalizes)
	}
	return text + "\n"
}

func (m *Model) encode(text []byte) (ids []int64, isCut bool) {
	return m.tokenizer.Encode(m.settings.prepare(string(text)), m.settings.limit)
}

func (m *Model) countTokens(text []byte) int {
	ids, _ := m.encode(text)
	return len(ids)
}

// Infer implements model.Model. A pipeline gives it texts of one length, for which one run of the graph will do.
func (m *Model) Infer(ctx context.Context, inputs []model.Tensor) (reply model.Reply, err error) {
	texts := inputs[0]
	ids := make([][]int64, texts.Shape[0])
	for row := range ids {
		var isCut bool
		ids[row], isCut = m.encode(texts.Bytes(row))
		if reason := m.whyNot(ids[row], isCut); reason != "" {
			reply.Failures = append(reply.Failures, model.Failure{Row: row, Reason: reason})
			continue
		}
		reply.Usage.InputTokens += len(ids[row])
		if isCut {
			reply.Usage.CutRows++
		}
	}
	if len(reply.Failures) == len(ids) {
		return reply, nil
	}
	reply.Outputs, err = m.scoreByLength(ctx, ids)
	return reply, err
}

func (m *Model) whyNot(ids []int64, isCut bool) string {
	switch {
	case isCut && !m.settings.truncates:
		return fmt.Sprintf("the text has more than %d tokens, which is the model's limit", m.settings.limit)
	case len(ids) == 0:
		return "the text has no tokens"
	}
	return ""
}

// scoreByLength runs the graph for each stretch of rows that have one length.
func (m *Model) scoreByLength(ctx context.Context, ids [][]int64) (all []model.Tensor, err error) {
	for len(ids) > 0 {
		end := slices.IndexFunc(ids, func(row []int64) bool { return len(row) != len(ids[0]) })
		if end < 0 {
			end = len(ids)
		}
		outputs, err := m.score(ctx, ids[:end])
		if err != nil {
			return nil, err
		}
		all, err = appendRows(all, outputs)
		if err != nil {
			return nil, err
		}
		ids = ids[end:]
	}
	return all, nil
}

func (m *Model) score(ctx context.Context, ids [][]int64) ([]model.Tensor, error) {
	reply, err := m.graph.Infer(ctx, feed(m.graph.Spec().Inputs, ids))
	switch {
	case err != nil:
		return nil, err
	case m.embedding != nil:
		return m.embedding.of(reply.Outputs)
	}
	return reply.Outputs, nil
}

func appendRows(all, more []model.Tensor) ([]model.Tensor, error) {
	if all == nil {
		return more, nil
	}
	for i, t := range more {
		if !slices.Equal(t.Shape[1:], all[i].Shape[1:]) || t.Type.Size() == 0 {
			return nil, fmt.Errorf("output %q differs in shape with the text; give texts of one length", t.Name)
		}
		all[i].Shape[0] += t.Shape[0]
		all[i].Data = append(all[i].Data, t.Data...)
	}
	return all, nil
}

// Classes implements added.Classifier.
func (m *Model) Classes() added.Classes {
	if m.embedding != nil {
		return added.Classes{WhyNone: "it gives embeddings"}
	}
	classes := m.settings.classes
	if slices.ContainsFunc(m.spec.Outputs, func(t model.TensorSpec) bool { return t.Name == logitsOutput }) {
		classes.Probabilities = logitsOutput
		classes.AreLogits = true
	}
	return classes
}
