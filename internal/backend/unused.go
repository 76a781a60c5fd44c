package backend

import (
	"fmt"
	"strings"

	"github.com/volley-inference/volley/internal/backend/jsonhttp"
	"github.com/volley-inference/volley/internal/backend/openai"
	"github.com/volley-inference/volley/internal/setting"
)

// CheckAllAreUsed refuses a setting for another kind of model, which would be ignored in silence.
func CheckAllAreUsed(ref string, m Model, options Options) error {
	scheme, _, isServed := strings.Cut(strings.ToLower(ref), "://")
	isChat := openai.IsChat(ref)
	switch {
	case !isChat && !options.OpenAI.IsZero():
		return fmt.Errorf("%s, %s and %s are for an address such as openai+http://HOST/v1/chat/completions?model=NAME",
			setting.Prompt, setting.System, setting.Schema)
	case options.JSON != (jsonhttp.Options{}) && !strings.HasPrefix(scheme, "json+"):
		return fmt.Errorf("%s and %s are for a json+http:// address", setting.RequestKey, setting.ResponseKey)
	case len(options.Params) > 0 && (!isServed || strings.HasPrefix(scheme, "angel+")):
		return fmt.Errorf("%s is for requests to a server, and this model takes none", setting.Params)
	case !options.Text.IsZero() && m.Spec().CountTokens == nil:
		return fmt.Errorf("%s, %s, %s and %s are for a folder with an ONNX model and a tokenizer.json",
			setting.Pooling, setting.Normalize, setting.MaxLength, setting.Truncate)
	}
	return nil
}
