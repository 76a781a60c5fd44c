package backend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/jsonhttp"
	"github.com/volley-inference/volley/internal/backend/openai"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// CheckAllAreUsed refuses a setting for another kind of model, which would be ignored in silence.
func CheckAllAreUsed(ref string, m Model, options Options) error {
	scheme, _, isServed := strings.Cut(strings.ToLower(ref), "://")
	isChat := openai.IsChat(ref)
	takesImages := slices.ContainsFunc(m.Spec().Inputs, func(in model.TensorSpec) bool { return in.Image != nil })
	switch {
	case !isChat && options.OpenAI.System+options.OpenAI.Schema != "":
		return fmt.Errorf("%s and %s are for an address such as openai+http://HOST/v1/chat/completions?model=NAME",
			setting.System, setting.Schema)
	case options.OpenAI.Prompt != "" && m.Spec().Takes != model.Prompt:
		return fmt.Errorf("%s is for an openai+http:// address, or a folder with an ONNX model and a tokenizer.json",
			setting.Prompt)
	case options.Images != (images.Options{}) && !takesImages:
		return fmt.Errorf("%s and %s are for a model with an input such as [3, 224, 224] or [299, 299, 3]",
			setting.ImageFit, setting.ImageScale)
	case options.JSON != (jsonhttp.Options{}) && !strings.HasPrefix(scheme, "json+"):
		return fmt.Errorf("%s and %s are for a json+http:// address", setting.RequestKey, setting.ResponseKey)
	case len(options.Params) > 0 && (!isServed || strings.HasPrefix(scheme, "angel+")):
		return fmt.Errorf("%s is for requests to a server, and this model takes none", setting.Params)
	case !options.Text.IsZero() && m.Spec().CountTokens == nil:
		return fmt.Errorf("%s, %s, %s, %s, %s and %s are for a folder with an ONNX model and a tokenizer.json",
			setting.Pooling, setting.Normalize, setting.MaxLength, setting.Truncate, setting.PromptName, setting.Chunk)
	}
	return nil
}
