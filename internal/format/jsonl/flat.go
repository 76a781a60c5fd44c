package jsonl

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

// maxShortInteger is the length up to which an integer is also an exact float.
const maxShortInteger = 15

// flatScan is the quick way, for an object of plain values with no escapes. It expects the keys of the
// last row, and each value to end at the next comma. Nothing is taken on trust: every byte is then checked.
type flatScan struct {
	// leads has what stood before each value of the last row, such as `, "id": `. Its keys point into leadText.
	leads    []lead
	leadText []byte

	commas, starts, ends []uint32
	numbers              []float64
	kinds                []number.Kind
}

type lead struct {
	from, size int
	// head has its first bytes, and masks say which of the sixteen those are.
	head, masks [2]uint64
}

const headBytes = 16

var le = binary.LittleEndian

func newLead(from int, text []byte) lead {
	var head [headBytes]byte
	bits := 8 * copy(head[:], text)
	return lead{
		from: from, size: len(text),
		head:  [2]uint64{le.Uint64(head[:]), le.Uint64(head[8:])},
		masks: [2]uint64{1<<bits - 1, 1<<max(0, bits-64) - 1},
	}
}

// scanFlat reports false for any other text, sound or not.
func (r *Row) scanFlat(text []byte) bool {
	return len(text) > 0 && text[len(text)-1] == '}' && r.findValues(text) && r.readValues(text)
}

// findValues gives each member its key.
func (r *Row) findValues(text []byte) bool {
	f := &r.flat
	f.commas = append(number.AppendPlaces(f.commas[:0], text, ','), uint32(len(text)-1))
	r.HasSameKeys = true
	// The last that fits may be a text that goes on past its comma.
	i, at := max(0, f.followLeads(text)-1), 0
	if i > 0 {
		at = int(f.commas[i-1])
	}
	f.starts = f.starts[:i]
	f.ends = append(f.ends[:0], f.commas[:i]...)
	for commas := f.commas[i:]; len(commas) > 0; commas, i = commas[1:], i+1 {
		if !f.hasLead(i, text[at:]) && !r.learnLead(i, text[at:]) {
			return false
		}
		start := at + f.leads[i].size
		if text[start] == '[' || text[start] == '{' {
			return false
		}
		for least := start + textLength(text[start:]); int(commas[0]) < least; {
			commas = commas[1:]
		}
		at = int(commas[0])
		f.starts, f.ends = append(f.starts, uint32(start)), append(f.ends, uint32(at))
	}
	r.HasSameKeys = r.HasSameKeys && i == len(f.leads)
	f.leads = f.leads[:i]
	r.Members = r.Members[:i]
	return true
}

// followLeads sets the starts for as long as each comma is followed by the next lead, and counts them.
func (f *flatScan) followLeads(text []byte) int {
	count := min(len(f.leads), len(f.commas))
	f.starts = table.Resize(f.starts, count)
	leads, commas, starts := f.leads[:count], f.commas[:count], f.starts
	at := 0
	for i := range leads {
		l, rest := &leads[i], text[at:]
		if len(rest) < headBytes || at+l.size > int(commas[i]) {
			return i
		}
		first, second := le.Uint64(rest)&l.masks[0], le.Uint64(rest[8:])&l.masks[1]
		if first != l.head[0] || second != l.head[1] || l.size > headBytes && !f.hasLead(i, rest) {
			return i
		}
		starts[i] = uint32(at + l.size)
		at = int(commas[i])
	}
	return count
}

// hasLead reports whether the text starts as it did before the last row's member i.
func (f *flatScan) hasLead(i int, text []byte) bool {
	return i < len(f.leads) && bytes.HasPrefix(text, f.leadText[f.leads[i].from:][:f.leads[i].size])
}

// learnLead forgets the last row from member i on.
func (r *Row) learnLead(i int, text []byte) bool {
	f := &r.flat
	mark, from := byte('{'), 0
	if i > 0 {
		mark, from = ',', f.leads[i-1].from+f.leads[i-1].size
	}
	key, hasMark := cutMark(text, mark)
	length := textLength(key)
	value, hasColon := cutMark(key[length:], ':')
	if !hasMark || length == 0 || !hasColon || !utf8.Valid(key[:length]) {
		return false
	}
	size := len(text) - len(value)
	f.leadText = append(f.leadText[:from], text[:size]...)
	f.leads = append(f.leads[:i], newLead(from, text[:size]))
	ownKey := f.leadText[from+len(text)-len(key):][1 : length-1]
	r.Members = append(r.Members[:i], Member{Key: ownKey, Parent: schema.Top})
	r.HasSameKeys = false
	return true
}

func (r *Row) readValues(text []byte) bool {
	f := &r.flat
	count := len(r.Members)
	f.numbers = table.Resize(f.numbers, count)
	f.kinds = table.Resize(f.kinds, count)
	members, starts, ends, numbers := r.Members, f.starts[:count], f.ends[:count], f.numbers
	if r.OnlyTypes {
		number.ParseSpans(text, starts, ends, nil, f.kinds)
	} else {
		number.ParseSpans(text, starts, ends, numbers, f.kinds)
	}
	for i, kind := range f.kinds {
		m := &members[i]
		if r.OnlyTypes && kind == number.Fractional {
			m.Type = schema.Number
			continue
		}
		m.Value = text[starts[i]:ends[i]]
		m.Number = numbers[i]
		switch {
		case kind == number.Fractional:
			m.Type = schema.Number
		case kind == number.Integer && len(m.Value) <= maxShortInteger:
			m.Type = schema.Integer
		case !m.readOther():
			return false
		}
	}
	return true
}

// readOther reports whether the Value is one that is plain.
func (m *Member) readOther() bool {
	m.Number = 0
	switch value := m.Value; {
	case len(value) == 0:
		return false
	case value[0] == '"':
		m.Type = schema.Text
		return textLength(value) == len(value) && utf8.Valid(value)
	case string(value) == "null":
		m.Type = schema.Unknown
	case string(value) == "true", string(value) == "false":
		m.Type = schema.Boolean
	case value[0] < '-', value[0] > '9', value[len(value)-1] < '0', !gjson.ValidBytes(value):
		return false
	default:
		parsed := gjson.ParseBytes(value)
		m.Number = parsed.Num
		m.Type = typeOf(parsed)
	}
	return true
}

// cutMark also takes the spaces after it.
func cutMark(text []byte, mark byte) (rest []byte, found bool) {
	if len(text) == 0 || text[0] != mark {
		return text, false
	}
	rest = text[1:]
	for len(rest) > 0 && rest[0] == ' ' {
		rest = rest[1:]
	}
	return rest, true
}

// textLength counts the quotes too. It is 0 unless a string without escapes comes first.
func textLength(text []byte) int {
	if len(text) == 0 || text[0] != '"' {
		return 0
	}
	for i, c := range text[1:] {
		if c == '"' {
			return i + 2
		}
		if c == '\\' || c < ' ' {
			break
		}
	}
	return 0
}
