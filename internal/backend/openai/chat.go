package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/prompt"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table"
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
	prompt, system prompt.Template
	schema         *schema
}

func newChat(params []remote.Param, options Options) (spec model.Spec, call remote.Caller, err error) {
	c := &chat{params: params}
	if err := c.configure(options); err != nil {
		return spec, nil, err
	}
	spec = model.Spec{
		Takes:        model.Prompt,
		Outputs:      []model.TensorSpec{{Name: textName, Type: model.Text}, {Name: finishName, Type: model.Text}},
		MaxBatchSize: 1,
		Concurrency:  4,
	}
	spec.Inputs, err = prompt.Inputs(c.prompt, c.system)
	if err != nil {
		return spec, nil, err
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
	c.prompt, err = prompt.Parse(options.Prompt, setting.Prompt)
	if err == nil && options.System != "" {
		c.system, err = prompt.Parse(options.System, setting.System)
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
		answer, err := post(ctx, e, request)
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
	rows, err := prompt.Rows(inputs)
	if err != nil {
		return nil, err
	}
	request := append(remote.OpenObject(c.params, "messages"), '[')
	if c.system != nil {
		request = append(appendMessage(request, "system", c.system.Fill(rows[0])), ',')
	}
	return append(appendMessage(request, "user", c.prompt.Fill(rows[0])), "]}"...), nil
}

func appendMessage(dst []byte, role, content string) []byte {
	return fmt.Appendf(dst, `{"role":%q,"content":%s}`, role, table.AppendJSONString(nil, []byte(content)))
}

// decode says why the row has no result, if so.
func (c *chat) decode(choice gjson.Result) ([]model.Tensor, error) {
	text, hasText := answerIn(choice.Get("message.content"))
	finish := choice.Get(finishName).Str
	isBlank := strings.TrimSpace(text) == ""
	switch {
	case isBlank && finish == "length":
		return nil, fmt.Errorf("the model reached its limit before it gave any answer; raise %s",
			setting.Params.With("max_tokens=N"))
	case !hasText, isBlank && finish == "content_filter":
		return nil, fmt.Errorf("the model gave no text: %s",
			shorten(cmp.Or(choice.Get("message.refusal").Str, "its finish_reason is "+finish)))
	}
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

// thoughts come before the answer. Some chat templates open the tag themselves, and a limit may leave it open.
var thoughts = regexp.MustCompile(`(?s)^(\s*<think>.*?(</think>|$)|.*?\n</think>\n)\s*`)

// answerIn takes a text, or a list of parts.
func answerIn(content gjson.Result) (text string, hasText bool) {
	texts := []gjson.Result{content}
	if content.IsArray() {
		texts = content.Get(`#(type=="text")#.text`).Array()
	}
	for _, part := range texts {
		text += part.Str
		hasText = hasText || part.Type == gjson.String
	}
	return thoughts.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), ""), hasText
}

func shorten(text string) string {
	if len(text) > maxShownReply {
		return strings.ToValidUTF8(text[:maxShownReply], "") + "..."
	}
	return text
}
