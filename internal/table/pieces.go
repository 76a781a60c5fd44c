package table

// Pieces is ranges of arrays, on their way to becoming one array. The zero value is empty.
type Pieces struct{ spans []span }

// Add takes the values from..to, and does not copy them yet. A nil array gives nulls.
func (p *Pieces) Add(a *Array, from, to int) {
	g := gatherer{budget: &Budget{Limit: MaxBytes}}
	p.spans = g.appendSpan(p.spans, span{a, from, to})
}

// IsEmpty reports whether there is no value.
func (p *Pieces) IsEmpty() bool { return len(p.spans) == 0 }

// Join copies the values into an array of a type that holds them, and fails past maxBytes.
// If that is a dictionary type, all pieces must have equal dictionaries, and the first is shared.
func (p *Pieces) Join(f *Field, maxBytes int) (_ Array, err error) {
	defer Catch(&err)
	if f.Kind == Dictionary {
		p.shareDictionary()
	}
	g := gatherer{budget: &Budget{Limit: maxBytes}}
	joined := g.gather(f, p.spans)
	cloner(nil).detach(&joined)
	return joined, nil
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
