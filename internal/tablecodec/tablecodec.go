// Package tablecodec is the part of arrowcodec that only the worker needs, as it has
// tables already. A name that arrowcodec exported would be promised for good.
package tablecodec

import (
	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tablecodec/hook"
	"github.com/volley-inference/volley/model"
)

// These are arrowcodec's methods that its hook.go lists, with the receiver first.
var (
	AbsentFrom     = hook.AbsentFrom.(func(*arrowcodec.Codec, []*table.Table) []string)
	Bind           = hook.Bind.(func(*arrowcodec.Codec, *table.Table) (*arrowcodec.Message, error))
	ExpectedKeys   = hook.ExpectedKeys.(func(*arrowcodec.Codec) []jsonl.Expected)
	Explain        = hook.Explain.(func(*arrowcodec.Codec, *table.Table) (arrowcodec.Explanation, error))
	MissedFeatures = hook.MissedFeatures.(func(*arrowcodec.Codec) []error)
	FillResult     = hook.FillResult.(func(*arrowcodec.Message, *result.Table, []arrowcodec.Answer) error)
	OpenColumns    = hook.OpenColumns.(func(*arrowcodec.Codec, *table.Table) map[string]string)
	Outputs        = hook.Outputs.(func(*arrowcodec.Codec) []*table.Field)
	Tensors        = hook.Tensors.(func(m *arrowcodec.Message, from, to int) []model.Tensor)
	Unknown        = hook.Unknown.(func(*arrowcodec.Codec) map[string]int64)
)
