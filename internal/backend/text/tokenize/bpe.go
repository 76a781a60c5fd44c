package tokenize

import (
	"cmp"
	"container/heap"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/report/errtext"
)

// bpe joins neighbouring tokens, starting from single characters, in the order of its merges.
type bpe struct {
	ids    map[string]int
	merges map[[2]int]merge
}

type merge struct{ rank, id int }

func newBPE(part map[string]gjson.Result) (wordModel, error) {
	for _, option := range []string{"unk_token", "continuing_subword_prefix", "end_of_word_suffix"} {
		if part[option].Str != "" {
			return nil, unsupported("model", "BPE with "+option)
		}
	}
	if part["dropout"].Num != 0 || part["ignore_merges"].Bool() {
		return nil, unsupported("model", "BPE with dropout or ignore_merges")
	}
	b := &bpe{ids: readVocabulary(part["vocab"]), merges: map[[2]int]merge{}}
	for rank, entry := range part["merges"].Array() {
		left, right, _ := strings.Cut(entry.Str, " ")
		if entry.IsArray() {
			left, right = entry.Get("0").Str, entry.Get("1").Str
		}
		id, isThere := b.ids[left+right]
		if !isThere {
			return nil, fmt.Errorf("its vocabulary lacks the merge %s", errtext.Quote(entry.Raw))
		}
		b.merges[[2]int{b.ids[left], b.ids[right]}] = merge{rank, id}
	}
	return b.tokenize, nil
}

// symbol is a token of a word. One that was merged into its left neighbour has noID.
type symbol struct{ id, previous, next int }

func (b *bpe) tokenize(word string) (ids []int64) {
	var symbols []symbol
	for _, r := range word {
		if id, isKnown := b.ids[string(r)]; isKnown {
			symbols = append(symbols, symbol{id, len(symbols) - 1, len(symbols) + 1})
		}
	}
	mergeAt := func(at int) (m merge, found bool) {
		if at < 0 || symbols[at].next >= len(symbols) {
			return m, false
		}
		m, found = b.merges[[2]int{symbols[at].id, symbols[symbols[at].next].id}]
		return m, found
	}
	queue := &candidates{}
	offer := func(at int) {
		if m, found := mergeAt(at); found {
			heap.Push(queue, candidate{m, at})
		}
	}
	for at := range symbols {
		offer(at)
	}
	for queue.Len() > 0 {
		c := heap.Pop(queue).(candidate)
		if now, found := mergeAt(c.at); found && now == c.merge {
			join(symbols, c)
			offer(symbols[c.at].previous)
			offer(c.at)
		}
	}
	for _, s := range symbols {
		if s.id != noID {
			ids = append(ids, int64(s.id))
		}
	}
	return ids
}

func join(symbols []symbol, c candidate) {
	left := &symbols[c.at]
	right := &symbols[left.next]
	left.id = c.id
	left.next = right.next
	right.id = noID
	if left.next < len(symbols) {
		symbols[left.next].previous = c.at
	}
}

// candidate is a merge of the symbol at a place with the next.
type candidate struct {
	merge
	at int
}

// candidates is a heap, with the lowest rank first, and then the leftmost.
type candidates []candidate

func (c candidates) Len() int           { return len(c) }
func (c candidates) Less(i, j int) bool { return cmp.Or(c[i].rank-c[j].rank, c[i].at-c[j].at) < 0 }
func (c candidates) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(added any)    { *c = append(*c, added.(candidate)) }

func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
