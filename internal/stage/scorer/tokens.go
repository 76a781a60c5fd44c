package scorer

import (
	"strconv"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/model"
)

// tokenBytes is the size of an id.
const tokenBytes = 8

// byTokens cuts spans into their rows, and groups those by their number of tokens. No
// text is then padded, and none is scored differently for the sake of a longer one.
func byTokens(
	m *arrowcodec.Message, spans []arrowcodec.Span, countTokens func([]model.Tensor) []int,
) []arrowcodec.Span {
	var single []arrowcodec.Span
	for _, span := range spans {
		for i, count := range countTokens(m.Tensors(span.From, span.To)) {
			row := span.From + i
			shape := span.Shape + " " + strconv.Itoa(count)
			single = append(single,
				arrowcodec.Span{From: row, To: row + 1, RowBytes: max(1, count*tokenBytes), Shape: shape})
		}
	}
	return single
}
