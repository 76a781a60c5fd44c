package backend

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/openai"
	"github.com/volley-inference/volley/internal/backend/text"
	"github.com/volley-inference/volley/internal/wire/stored"
	"github.com/volley-inference/volley/model"
)

// versionSuffix tells apart the outputs of one model under different settings. It is empty for the defaults.
func (o Options) versionSuffix(ref string) string {
	settings := struct {
		Trees       string         `json:",omitempty"`
		ContentType string         `json:",omitempty"`
		Params      []string       `json:",omitempty"`
		Text        text.Options   `json:",omitzero"`
		Added       added.Options  `json:",omitzero"`
		Images      images.Options `json:",omitzero"`
		Prompt      string         `json:",omitempty"`
	}{Text: o.Text, Trees: o.Trees, ContentType: o.ContentType, Params: o.Params, Images: o.Images}
	settings.Prompt = o.OpenAI.Prompt
	settings.Text.IsPair = false
	settings.Added = added.Options{
		Threshold:  o.Added.Threshold,
		Classes:    o.Added.Classes,
		ReasonsFor: o.Added.ReasonsFor,
		Logits:     o.Added.Logits,
	}
	if openai.IsChat(ref) {
		// Its own version has them.
		settings.Params = nil
		settings.Prompt = ""
	}
	if reflect.ValueOf(settings).IsZero() {
		return ""
	}
	return fmt.Sprintf("+%.8s", stored.Hash(settings))
}

// suffixed is a model whose versions have such a suffix.
type suffixed struct {
	model.Model
	suffix string
}

func (s suffixed) Spec() model.Spec {
	spec := s.Model.Spec()
	spec.Version = cmp.Or(spec.Version, "1") + s.suffix
	return spec
}

func (s suffixed) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	reply, err := s.Model.Infer(ctx, inputs)
	if reply.Version != "" {
		reply.Version += s.suffix
	}
	return reply, err
}
