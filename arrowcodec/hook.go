package arrowcodec

import "github.com/volley-inference/volley/internal/tablecodec/hook"

// The worker calls these through internal/tablecodec.
func init() {
	hook.AbsentFrom = (*Codec).absentFrom
	hook.Bind = (*Codec).bindTable
	hook.FillResult = (*Message).fillResult
	hook.Explain = (*Codec).explainTable
	hook.ExpectedKeys = (*Codec).expectedKeys
	hook.MissedFeatures = (*Codec).missedFeatures
	hook.Outputs = (*Codec).outputFields
	hook.Unknown = (*Codec).countUnknown
	hook.OpenColumns = (*Codec).openColumns
	hook.Tensors = (*Message).viewRows
}
