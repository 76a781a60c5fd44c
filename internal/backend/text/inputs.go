package text

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/prompt"
	"github.com/volley-inference/volley/internal/backend/text/tokenize"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

const (
	textInput = "text"
	// scoreOutput is what a cross-encoder's folder makes of its logits.
	scoreOutput = "score"
)

// chooseInputs takes one text, a pair, or the columns of a prompt.
func (m *Model) chooseInputs(options Options) (err error) {
	m.isPair = options.IsPair
	m.prompt = prompt.Of("", textInput)
	hasPrompt := options.Prompt != "" || m.settings.prefix != ""
	switch {
	case m.isPair && m.embedding != nil:
		return fmt.Errorf("an embedding is of one text; to put several columns into it, give %s in place of %s",
			setting.Prompt.With("'{title} {body}'"), setting.Features)
	case m.isPair && hasPrompt, !m.isPair && m.settings.needsPair:
		return fmt.Errorf("a cross-encoder takes two texts, and no prompt; name their columns with %s",
			setting.Features.With("QUERY,PASSAGE"))
	case m.isPair:
		m.spec.Inputs = []model.TensorSpec{{Name: textInput, Type: model.Text, Shape: []int{2}}}
		return nil
	case hasPrompt && !m.settings.poolsPrompt:
		return errors.New("the folder's pooling sets include_prompt to false, which is not supported; " +
			"use the model through a server")
	case options.Prompt != "":
		m.spec.Takes = model.Prompt
		if m.prompt, err = prompt.Parse(options.Prompt, setting.Prompt); err != nil {
			return err
		}
	}
	m.prompt = m.prompt.After(m.settings.prefix)
	m.spec.Inputs, err = prompt.Inputs(m.prompt)
	return err
}

func (m *Model) encode(inputs []model.Tensor) (all []tokenize.Encoding, err error) {
	s := m.settings
	if m.isPair {
		for row := range inputs[0].Shape[0] {
			first, second := string(inputs[0].Bytes(2*row)), string(inputs[0].Bytes(2*row+1))
			all = append(all, m.tokenizer.EncodePair(s.prepare(first), s.prepare(second), s.limit))
		}
		return all, nil
	}
	rows, err := prompt.Rows(inputs)
	for _, row := range rows {
		all = append(all, m.tokenizer.Encode(s.prepare(m.prompt.Fill(row)), s.limit))
	}
	return all, err
}

// countTokens leaves an error to the call.
func (m *Model) countTokens(inputs []model.Tensor) []int {
	counts := make([]int, inputs[0].Shape[0])
	all, _ := m.encode(inputs)
	for row, e := range all {
		counts[row] = len(e.IDs)
	}
	return counts
}

func (m *Model) logits() int {
	return slices.IndexFunc(m.spec.Outputs, func(t model.TensorSpec) bool { return t.Name == added.LogitsOutput })
}

func (m *Model) chooseActivation() error {
	switch name := path.Ext("." + m.settings.activation)[1:]; {
	case name == "" || name == "Identity":
		return nil
	case name != "Sigmoid" || m.logits() < 0:
		return fmt.Errorf("the folder asks for the activation %s, which is not supported", errtext.Quote(name))
	}
	score := m.spec.Outputs[m.logits()]
	score.Name = scoreOutput
	score.Type = model.Float64
	m.spec.Outputs = append(m.spec.Outputs, score)
	m.addsScore = true
	return nil
}

func sigmoid(logits model.Tensor) model.Tensor {
	scores := slices.Clone(number.Floats(logits))
	for i, logit := range scores {
		scores[i] = 1 / (1 + math.Exp(-logit))
	}
	return model.NewTensor(scoreOutput, scores, slices.Clone(logits.Shape)...)
}
