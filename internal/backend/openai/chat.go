package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
	"github.com/volley-inference/volley/model"
)

const (
	textName, finishName = "text", "finish_reason"
	// maxTries is for a reply that does not fit the schema.
	maxTries = 3
	// maxShownReply keeps a row's error within a header.
	maxShownReply = 600
)

type chat struct {
	params []remote.Param
	// system is nil if there is none, and so is schema.
	prompt, system template
	schema         *schema
}

func newChat(params []remote.Param, options Options) (spec model.Spec, call remote.Caller, err error) {
	c := &chat{params: params}
	if err := c.configure(options); err != nil {
		return spec, nil, err
	}
	spec = model.Spec{
		DataFrame:    &model.DataFrame{Typed: true, RejectsNulls: true},
		Outputs:      []model.TensorSpec{{Name: textName, Type: model.Text}, {Name: finishName, Type: model.Text}},
		MaxBatchSize: 1,
		Concurrency:  4,
	}
	for _, column := range c.system.appendColumns(c.prompt.appendColumns(nil)) {
		spec.Inputs = append(spec.Inputs, model.TensorSpec{Name: column, Type: model.Text})
	}
	if len(spec.Inputs) == 0 {
		return spec, nil, fmt.Errorf("a chat model needs a %s that names a column in single braces, "+
			"as in 'Rate this: {review}'", setting.Prompt)
	}
	// Another prompt gives other results, as another model would.
	settings := fmt.Appendf(nil, "%q %q %q", options.Prompt, options.System, c.params)
	if c.schema != nil {
		spec.Outputs = c.schema.outputs()
		settings = append(settings, c.schema.root.Raw...)
	}
	digest := sha256.Sum256(settings)
	spec.Version = fmt.Sprintf("%.4x", digest[:])
	return spec, c.call, nil
}

func (c *chat) configure(options Options) (err error) {
	if options.Prompt == "" {
		return fmt.Errorf("a chat model needs a %s, such as 'Rate this: {review}'", setting.Prompt)
	}
	c.prompt, err = parseTemplate(options.Prompt, setting.Prompt)
	if err == nil && options.System != "" {
		c.system, err = parseTemplate(options.System, setting.System)
	}
	if err != nil || options.Schema == "" {
		return err
	}
	c.schema, err = readSchema(options.Schema)
	if err != nil {
		return fmt.Errorf("%s %s: %w", setting.Schema, options.Schema, err)
	}
	// Some servers take only another form, which the user can give.
	if !slices.ContainsFunc(c.params, func(p remote.Param) bool { return p.Key == formatKey }) {
		c.params = append(c.params, c.schema.asParam())
	}
	return nil
}

func (c *chat) call(ctx context.Context, e *remote.Endpoint, inputs []model.Tensor) (reply model.Reply, err error) {
	request, err := c.encode(inputs)
	if err != nil {
		return reply, err
	}
	for try := 1; ; try++ {
		answer, err := e.Post(ctx, request)
		if err != nil {
			return failRowIfNamed(e, 1, err)
		}
		usage := usageIn(answer)
		reply.Usage.InputTokens += usage.InputTokens
		reply.Usage.OutputTokens += usage.OutputTokens
		reply.Usage.Retries = try - 1

		choice := answer.Get("choices.0")
		if !choice.Get("message").IsObject() {
			return model.Reply{}, remote.Mismatch("the reply has no message: %s", e.Quote(answer.Raw))
		}
		var misfit error
		reply.Outputs, misfit = c.decode(choice)
		if misfit == nil {
			return reply, nil
		}
		if c.schema == nil || try == maxTries {
			reply.Failures = []model.Failure{{Reason: misfit.Error()}}
			return reply, nil
		}
	}
}

func (c *chat) encode(inputs []model.Tensor) ([]byte, error) {
	values := map[string][]byte{}
	for _, t := range inputs {
		column, err := tensors.ToCheckedArray(t, 1)
		if err != nil {
			return nil, fmt.Errorf("input %q %w", t.Name, err)
		}
		values[t.Name] = table.AppendText(nil, column, 0)
	}
	request := append(remote.OpenObject(c.params, "messages"), '[')
	if c.system != nil {
		request = append(appendMessage(request, "system", c.system.fill(values)), ',')
	}
	return append(appendMessage(request, "user", c.prompt.fill(values)), "]}"...), nil
}

func appendMessage(dst []byte, role string, content []byte) []byte {
	return fmt.Appendf(dst, `{"role":%q,"content":%s}`, role, table.AppendJSONString(nil, content))
}

// decode says why the row has no result, if so.
func (c *chat) decode(choice gjson.Result) ([]model.Tensor, error) {
	content := choice.Get("message.content")
	finish := choice.Get(finishName).Str
	if content.Type != gjson.String {
		return nil, fmt.Errorf("the model gave no text: %s",
			shorten(cmp.Or(choice.Get("message.refusal").Str, "its finish_reason is "+finish)))
	}
	text := strings.ToValidUTF8(content.Str, "\uFFFD")
	if c.schema == nil {
		return []model.Tensor{
			model.NewTextTensor(textName, []string{text}), model.NewTextTensor(finishName, []string{finish}),
		}, nil
	}
	outputs, err := c.schema.decode(text)
	if err != nil && finish == "length" {
		err = fmt.Errorf("it was cut off; raise %s", setting.Params.With("max_tokens=N"))
	}
	if err != nil {
		const format = "the reply does not fit the schema in %d tries (%.300s): %s"
		return nil, fmt.Errorf(format, maxTries, err.Error(), shorten(text))
	}
	return outputs, nil
}

func shorten(text string) string {
	if len(text) > maxShownReply {
		return strings.ToValidUTF8(text[:maxShownReply], "") + "..."
	}
	return text
}
