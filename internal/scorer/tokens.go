package scorer

import (
	"strconv"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/tablecodec"
)

// tokenBytes is the size of an id.
const tokenBytes = 8

// byTokens cuts spans into their rows, and groups those by their number of tokens. No
// text is then padded, and none is scored differently for the sake of a longer one.
func byTokens(m *arrowcodec.Message, spans []arrowcodec.Span, countTokens func([]byte) int) []arrowcodec.Span {
	var single []arrowcodec.Span
	for _, span := range spans {
		texts := tablecodec.Tensors(m, span.From, span.To)[0]
		for row := span.From; row < span.To; row++ {
			count := countTokens(texts.Bytes(row - span.From))
			single = append(single,
				arrowcodec.Span{From: row, To: row + 1, RowBytes: max(1, count*tokenBytes), Shape: strconv.Itoa(count)})
		}
	}
	return single
}
