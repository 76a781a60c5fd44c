// Package openai calls the embeddings or the chat of a server that has OpenAI's API.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

const embeddingsPath, chatPath = "/embeddings", "/chat/completions"

// Options are those of a chat, but for the key and the Prompt.
type Options struct {
	Prompt string `json:",omitempty"`
	System string `json:",omitempty"`
	// Schema is the path of a JSON Schema.
	Schema string `json:",omitempty"`
	APIKey string `json:"-"`
}

// IsZero leaves out the key, so that it is no part of a job's identity.
func (o Options) IsZero() bool { return o.Prompt+o.System+o.Schema == "" }

// IsChat goes by a model's address.
func IsChat(ref string) bool {
	a, _ := remote.ParseAddress(ref)
	return strings.HasPrefix(a.Scheme, "openai+") && strings.HasSuffix(a.Path, chatPath)
}

// NameIn is that of the model, without its publisher.
func NameIn(a remote.Address) string {
	query, _ := url.ParseQuery(a.Query)
	return path.Base(cmp.Or(query.Get("model"), a.Path))
}

// Open asks only whether the server is there, which costs nothing.
func Open(ctx context.Context, a remote.Address, server remote.Options, options Options) (*remote.Endpoints, error) {
	params, err := server.ParseParams("model", "input", "messages", "stream", "n")
	if err != nil {
		return nil, err
	}
	query, _ := url.ParseQuery(a.Query)
	name := query.Get("model")
	if name != "" {
		params = append(params, remote.Param{Key: "model", Value: string(table.AppendJSONString(nil, []byte(name)))})
	}

	var spec model.Spec
	var call remote.Caller
	switch {
	case strings.HasSuffix(a.Path, embeddingsPath):
		spec, call, err = newEmbedder(params, options)
	case strings.HasSuffix(a.Path, chatPath):
		spec, call, err = newChat(params, options)
	default:
		err = fmt.Errorf("write openai+http://HOST:PORT/v1%s?model=NAME, or the same with %s", embeddingsPath, chatPath)
	}
	if err != nil {
		return nil, err
	}
	spec.Name = NameIn(a)
	spec.Version = strings.TrimSuffix(cmp.Or(name, "1")+"+"+spec.Version, "+")
	spec.Runs = model.OnPaidServer

	query.Del("model")
	a.Query = query.Encode()
	server.Headers, err = withKey(server, options.APIKey)
	if err != nil {
		return nil, err
	}
	return remote.OpenEndpoints(ctx, a, server, spec, call)
}

// withKey lets a header of the user's own win.
func withKey(server remote.Options, key string) ([]string, error) {
	header, err := server.Header()
	key = strings.TrimSpace(key)
	if err != nil || key == "" || header.Get("Authorization") != "" {
		return server.Headers, err
	}
	if !httpguts.ValidHeaderFieldValue(key) {
		return nil, fmt.Errorf("%s holds a line break or another control character", setting.APIKey)
	}
	return append(slices.Clip(server.Headers), "Authorization: Bearer "+key), nil
}

// brokenOff are the reasons with which a provider ends a reply that it has failed to finish.
var brokenOff = []string{"error", "abort", "insufficient_system_resource"}

// post also finds a failure inside a reply of status 200. Gateways send that status before their provider answers.
func post(ctx context.Context, e *remote.Endpoint, request []byte) (gjson.Result, error) {
	reply, err := e.Post(ctx, request)
	failure := reply.Get("choices.0.error")
	if !failure.IsObject() {
		failure = reply.Get("error")
	}
	finish := reply.Get("choices.0." + finishName).Str
	switch code := int(failure.Get("code").Int()); {
	case err != nil:
		return reply, err
	case code/100 == 4:
		return reply, e.Refusal(remote.Response{Status: code, Body: []byte(failure.Raw)})
	case failure.IsObject(), failure.Str != "":
		return reply, fmt.Errorf("%w: its provider has failed: %s", model.ErrUnavailable, e.Quote(failure.Raw))
	case slices.Contains(brokenOff, finish):
		return reply, fmt.Errorf("%w: its reply broke off, with the finish_reason %s", model.ErrUnavailable, finish)
	}
	return reply, nil
}

func usageIn(reply gjson.Result) model.Usage {
	return model.Usage{
		InputTokens:  int(max(0, reply.Get("usage.prompt_tokens").Int())),
		OutputTokens: int(max(0, reply.Get("usage.completion_tokens").Int())),
	}
}

// rowsFault is what OpenAI, Azure, llama.cpp and vLLM say of a text that they will never take.
var rowsFault = regexp.MustCompile(
	`context_length_exceeded|content_filter|exceed_context_size_error|is too large to process|maximum context length`)

// failRowIfNamed spares the calls that would prove a lone row bad. Until some row has been answered,
// the settings may be at fault.
func failRowIfNamed(e *remote.Endpoint, rows int, err error) (model.Reply, error) {
	refusal, isRefusal := errors.AsType[*remote.Refusal](err)
	if isRefusal && rows == 1 && e.HasAnswered() && rowsFault.Match(refusal.Body) {
		return model.Reply{Failures: []model.Failure{{Reason: refusal.Error()}}}, nil
	}
	return model.Reply{}, err
}
