package table

// Pieces is ranges of arrays, on their way to becoming one array. The zero value is empty.
type Pieces struct{ spans []span }

// Add takes the values from..to, and does not copy them yet. A nil array gives nulls.
func (p *Pieces) Add(a *Array, from, to int) {
	p.spans = extend(p.spans, span{a, from, to})
}

// Reset empties it, and keeps its memory.
func (p *Pieces) Reset() {
	clear(p.spans)
	p.spans = p.spans[:0]
}

// IsEmpty reports whether there is no value.
func (p *Pieces) IsEmpty() bool { return len(p.spans) == 0 }

// Whole returns the one array that is all there is, or nil.
func (p *Pieces) Whole() *Array {
	if len(p.spans) != 1 || p.spans[0].array == nil || p.spans[0].len() != p.spans[0].array.Len {
		return nil
	}
	return p.spans[0].array
}

// Join makes an array of a type that holds the values, which may share memory with the pieces.
// It fails past maxBytes. For a dictionary type, all pieces must have equal dictionaries.
func (p *Pieces) Join(f *Field, maxBytes int) (_ Array, err error) {
	defer Catch(&err)
	if f.Kind == Dictionary {
		p.shareDictionary()
	}
	g := gatherer{budget: &Budget{Limit: maxBytes}}
	return g.gather(f, p.spans), nil
}

func (p *Pieces) shareDictionary() {
	for i, s := range p.spans {
		if shared := p.spans[0].array.Dictionary; s.array.Dictionary != shared {
			moved := *s.array
			moved.Dictionary = shared
			p.spans[i].array = &moved
		}
	}
}

// AppendContent appends bytes that are equal exactly for arrays of equal values.
func (a *Array) AppendContent(key []byte) []byte {
	for i := range a.Len {
		key = appendKey(key, a, i)
	}
	return key
}
