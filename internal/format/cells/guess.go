package cells

import (
	"bytes"
	"iter"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/number"
	"github.com/volley-inference/volley/model"
)

// Guess tells the type of a cell from its text alone: Bool, Float64, JSON or Text.
func Guess(cell []byte) model.DataType {
	cell = bytes.TrimSpace(cell)
	plain, _ := Number(cell, Point)
	_, isNumber := number.Parse(plain)
	switch {
	case bytes.EqualFold(cell, []byte("true")) || bytes.EqualFold(cell, []byte("false")):
		return model.Bool
	case isNumber:
		return model.Float64
	case len(cell) > 0 && (cell[0] == '[' || cell[0] == '{') && laxjson.Valid(cell):
		return model.JSON
	}
	return model.Text
}

// GuessColumn goes by most of the cells, so that a few bad ones fail their own
// rows. A column with no value is JSON, which holds anything.
func GuessColumn(column iter.Seq[[]byte]) model.DataType {
	votes := map[model.DataType]int{}
	winner := model.JSON
	for cell := range column {
		if IsMissingNumber(cell) {
			continue
		}
		vote := Guess(cell)
		votes[vote]++
		if votes[vote] > votes[winner] {
			winner = vote
		}
	}
	if votes[model.Text] > votes[winner]/4 {
		return model.Text
	}
	return winner
}
