package text

import (
	"context"
	"fmt"

	"github.com/volley-inference/volley/internal/backend/prompt"
	"github.com/volley-inference/volley/internal/backend/text/tokenize"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

const chunksName = "chunks"

var chunksField = table.NewField(chunksName, table.List, table.NewField("item", table.Struct,
	table.NewField("text", table.Utf8),
	table.NewField(embeddingName, table.List, table.NewNumber("item", table.Float, 4))))

func (m *Model) planChunks(options Options) error {
	switch room := options.Chunk - m.tokenizer.Specials(false); {
	case options.Chunk > m.settings.limit:
		return fmt.Errorf("%s is %d, and the model reads only %d tokens",
			setting.Chunk, options.Chunk, m.settings.limit)
	case options.Overlap < 0 || room <= options.Overlap:
		return fmt.Errorf("%s leaves a chunk no room beside its overlap; give more tokens", setting.Chunk)
	case len(m.embedding.spec.Shape) > 1:
		return fmt.Errorf("%s needs one embedding for each text; give another %s", setting.Chunk, setting.Pooling)
	}
	m.chunk = options.Chunk
	m.overlap = options.Overlap
	m.spec.Outputs = []model.TensorSpec{tensors.ArrowSpec(chunksField)}
	// A document may be as much work as many batches.
	m.spec.BatchSize = 1
	return nil
}

// inferChunks cuts the last column of the prompt. The rest of that goes around each chunk.
func (m *Model) inferChunks(ctx context.Context, inputs []model.Tensor) (reply model.Reply, err error) {
	rows, err := prompt.Rows(inputs)
	if err != nil {
		return reply, err
	}
	var lists table.Array
	lists.Reset(chunksField)
	for i, row := range rows {
		before, text, after := m.prompt.AroundLast(row)
		encode := func(piece string) tokenize.Encoding {
			return m.tokenizer.Encode(m.settings.prepare(before+piece+after), m.chunk)
		}
		fits := func(piece string) bool { return !encode(piece).IsCut }
		pieces, err := cutter{fits: fits, isOverlap: m.isOverlap}.cut(text)
		if err != nil {
			reply.Failures = append(reply.Failures, model.Failure{Row: i, Reason: err.Error()})
		}
		for _, piece := range pieces {
			e := encode(piece)
			reply.Usage.InputTokens += len(e.IDs)
			outputs, err := m.score(ctx, []tokenize.Encoding{e})
			if err != nil {
				return reply, err
			}
			appendChunk(&lists.Children[0], piece, outputs[0])
		}
		lists.EndList()
	}
	reply.Outputs = []model.Tensor{tensors.AsArrow(chunksName, lists)}
	return reply, nil
}

func (m *Model) isOverlap(text string) bool {
	return m.overlap > 0 && !m.tokenizer.Encode(m.settings.prepare(text), m.overlap+m.tokenizer.Specials(false)).IsCut
}

func appendChunk(chunks *table.Array, text string, embedding model.Tensor) {
	chunks.Children[0].AppendBytes([]byte(text))
	chunks.Children[1].Children[0].AppendFixed(embedding.Data)
	chunks.Children[1].EndList()
	chunks.EndStruct()
}
