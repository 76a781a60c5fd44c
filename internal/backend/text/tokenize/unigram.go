package tokenize

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// unknownPenalty is how much less an unknown character scores than the rarest piece.
const unknownPenalty = 10

// unigram cuts a word into the pieces whose scores add up to the most.
type unigram struct {
	pieces  map[string]piece
	unknown piece
	// longest is in bytes.
	longest int
}

type piece struct {
	id    int64
	score float64
}

func newUnigram(part map[string]gjson.Result) (wordModel, error) {
	if part["unk_id"].Type != gjson.Number {
		return nil, unsupported("model", "Unigram with no unk_id")
	}
	u := &unigram{pieces: map[string]piece{}, unknown: piece{id: part["unk_id"].Int(), score: math.Inf(1)}}
	for id, entry := range part["vocab"].Array() {
		text := entry.Get("0").Str
		score := readScore(entry.Get("1"))
		u.pieces[text] = piece{int64(id), score}
		u.longest = max(u.longest, len(text))
		u.unknown.score = min(u.unknown.score, score-unknownPenalty)
	}
	return u.tokenize, nil
}

// readScore rounds twice, as Python's tokenizers does. The last bit decides between
// the same pieces in another order, as in a row of dashes.
func readScore(number gjson.Result) float64 {
	whole, fraction, _ := strings.Cut(number.Raw, ".")
	digits, err := strconv.ParseInt(whole+fraction, 10, 64)
	if err != nil {
		return number.Num
	}
	return float64(digits) / math.Pow10(len(fraction))
}

// path is the best way to a place in a word: its last piece, where that starts, and the sum of all.
type path struct {
	piece
	start   int
	isFound bool
}

func (u *unigram) tokenize(word string) (ids []int64) {
	best := make([]path, len(word)+1)
	offer := func(start, end int, p piece) {
		p.score += best[start].score
		if !best[end].isFound || p.score > best[end].score {
			best[end] = path{p, start, true}
		}
	}
	for start := range word {
		_, size := utf8.DecodeRuneInString(word[start:])
		for end := start + size; end <= min(len(word), start+u.longest); end++ {
			if p, isKnown := u.pieces[word[start:end]]; isKnown {
				offer(start, end, p)
			}
		}
		if _, isKnown := u.pieces[word[start:start+size]]; !isKnown {
			offer(start, start+size, u.unknown)
		}
	}
	for end := len(word); end > 0; end = best[end].start {
		id := best[end].id
		// Unknown characters in a row are one token.
		if id != u.unknown.id || len(ids) == 0 || ids[len(ids)-1] != id {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids)
	return ids
}
