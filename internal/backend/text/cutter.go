package text

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/config/setting"
)

// cutter cuts a text into pieces that cover it. It goes by the tokens of the pieces themselves, since a
// piece may have others than it had within the whole.
type cutter struct {
	// fits holds for a piece that is short enough, and isOverlap for an end of one that the next may repeat.
	fits, isOverlap func(piece string) bool
}

// cut gives one piece for an empty text.
func (c cutter) cut(text string) (pieces []string, err error) {
	for start, covered := 0, 0; ; {
		end := c.endOf(text, start, covered)
		if end <= covered && start < covered {
			// What comes next needs the room of the overlap.
			start = covered
			continue
		}
		if end <= covered && (text != "" || !c.fits("")) {
			return nil, fmt.Errorf("the rest of the prompt leaves no room for the text; raise %s", setting.Chunk)
		}
		pieces = append(pieces, text[start:end])
		if end == len(text) {
			return pieces, nil
		}
		start, covered = c.overlapOf(text, start, end), end
	}
}

// endOf ends a piece between words, unless it has no new word that is whole.
func (c cutter) endOf(text string, start, covered int) int {
	endNear := func(length int) int {
		end := runeStart(text, covered+length)
		if at := strings.LastIndexAny(text[covered:end], spaces); at >= 0 && end < len(text) {
			return covered + at + 1
		}
		return end
	}
	return endNear(longest(len(text)-covered, func(length int) bool { return c.fits(text[start:endNear(length)]) }))
}

// overlapOf is where the next piece starts: after this one's start, and with a word if there is one.
func (c cutter) overlapOf(text string, start, end int) int {
	startNear := func(length int) int {
		next := runeStart(text, end-length)
		if at := strings.IndexAny(text[next-1:end], spaces); at >= 0 {
			return next + at
		}
		return next
	}
	_, first := utf8.DecodeRuneInString(text[start:])
	mayRepeat := func(length int) bool { return c.isOverlap(text[startNear(length):end]) }
	return startNear(longest(end-start-first, mayRepeat))
}

const spaces = " \t\n"

// runeStart goes back to the start of the character at a place.
func runeStart(text string, at int) int {
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

// longest is a length up to most that holds, where the next does not. It is zero if none does. It tries no
// length that is much longer, as those cost more.
func longest(most int, holds func(length int) bool) int {
	good, bad := 0, most+1
	for try := min(256, most); try > good; try = min(2*try, most) {
		if !holds(try) {
			bad = try
			break
		}
		good = try
	}
	for bad-good > 1 {
		if middle := (good + bad) / 2; holds(middle) {
			good = middle
		} else {
			bad = middle
		}
	}
	return good
}
