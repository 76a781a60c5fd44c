package arrowcodec

import "github.com/volley-inference/volley/internal/tablecodec/hook"

// The worker calls these through internal/tablecodec.
func init() {
	hook.Bind = (*Codec).bindTable
	hook.FillResult = (*Message).fillResult
	hook.Unknown = (*Codec).countUnknown
	hook.OpenColumns = (*Codec).openColumns
	hook.Tensors = (*Message).viewRows
}
