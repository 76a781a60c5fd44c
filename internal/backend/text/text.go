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
	"github.com/volley-inference/volley/internal/backend/prompt"
	"github.com/volley-inference/volley/internal/backend/text/tokenize"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/model"
)

const (
	// TokensInput is the ONNX model's input for the ids.
	TokensInput = "input_ids"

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
	// PromptName chooses among the folder's prompts.
	PromptName string `json:",omitempty"`
	// Chunk, if not zero, is the most tokens of each piece of a text. Overlap is how many the next may repeat.
	Chunk   int `json:",omitempty"`
	Overlap int `json:",omitempty"`

	// These follow from settings that other models have too.
	Prompt string `json:"-"`
	IsPair bool   `json:"-"`
}

// IsZero holds if the user has given none.
func (o Options) IsZero() bool {
	return o.Pooling == "" && o.Normalize == nil && o.MaxLength == 0 && o.Truncate == nil &&
		o.PromptName == "" && o.Chunk == 0
}

// Model takes a text, and gives its embedding or the graph's own outputs.
type Model struct {
	graph     onnx.Model
	tokenizer *tokenize.Tokenizer
	settings  settings
	spec      model.Spec
	// embedding is nil if the graph's outputs have no axis of tokens.
	embedding         *embedding
	prompt            prompt.Template
	isPair, addsScore bool
	chunk, overlap    int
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
		BatchSize:     batchRows,
		MaxBatchBytes: tokenBytes * max(batchTokens, m.settings.limit),
		CountTokens:   m.countTokens,
	}
	if m.graph.Spec().BatchSize == 1 {
		m.spec.BatchSize = 1
		m.spec.MaxBatchSize = m.graph.Spec().MaxBatchSize
	}
	if err := m.chooseOutputs(options); err != nil {
		return err
	}
	return m.chooseInputs(options)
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
	if m.chunk > 0 {
		text = fmt.Sprintf("A text is cut into chunks of %d tokens, which overlap by %d", m.chunk, m.overlap)
	}
	if m.settings.prefix != "" {
		text += "; prompt: " + errtext.Quote(m.settings.prefix)
	}
	if m.embedding != nil {
		text += fmt.Sprintf("; pooling: %s; normalized: %t", m.embedding.pooling, m.embedding.normalizes)
	}
	return text + "\n"
}

// Infer implements model.Model. A pipeline gives it texts of one length, for which one run of the graph will do.
func (m *Model) Infer(ctx context.Context, inputs []model.Tensor) (reply model.Reply, err error) {
	if m.chunk > 0 {
		return m.inferChunks(ctx, inputs)
	}
	rows, err := m.encode(inputs)
	if err != nil {
		return reply, err
	}
	for row, e := range rows {
		if reason := m.whyNot(e); reason != "" {
			reply.Failures = append(reply.Failures, model.Failure{Row: row, Reason: reason})
			continue
		}
		reply.Usage.InputTokens += len(e.IDs)
		if e.IsCut {
			reply.Usage.CutRows++
		}
	}
	if len(reply.Failures) == len(rows) {
		return reply, nil
	}
	reply.Outputs, err = m.scoreByLength(ctx, rows)
	return reply, err
}

func (m *Model) whyNot(e tokenize.Encoding) string {
	switch {
	case e.IsCut && !m.settings.truncates:
		return fmt.Sprintf("the text has more than %d tokens, which is the model's limit", m.settings.limit)
	case len(e.IDs) == 0:
		return "the text has no tokens"
	}
	return ""
}

// scoreByLength runs the graph for each stretch of rows that have one length.
func (m *Model) scoreByLength(ctx context.Context, rows []tokenize.Encoding) (all []model.Tensor, err error) {
	for len(rows) > 0 {
		end := slices.IndexFunc(rows, func(e tokenize.Encoding) bool { return len(e.IDs) != len(rows[0].IDs) })
		if end < 0 {
			end = len(rows)
		}
		outputs, err := m.score(ctx, rows[:end])
		if err != nil {
			return nil, err
		}
		all, err = appendRows(all, outputs)
		if err != nil {
			return nil, err
		}
		rows = rows[end:]
	}
	return all, nil
}

func (m *Model) score(ctx context.Context, rows []tokenize.Encoding) ([]model.Tensor, error) {
	reply, err := m.graph.Infer(ctx, feed(m.graph.Spec().Inputs, rows))
	switch {
	case err != nil:
		return nil, err
	case m.embedding != nil:
		return m.embedding.of(reply.Outputs)
	case m.addsScore:
		return append(reply.Outputs, sigmoid(reply.Outputs[m.logits()])), nil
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
	if m.logits() >= 0 {
		classes.Probabilities = added.LogitsOutput
	}
	return classes
}
