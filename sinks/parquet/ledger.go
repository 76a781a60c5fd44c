package parquet

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"slices"
	"sort"

	"github.com/volley-inference/volley/internal/table"
)

const (
	ledgerFormat = 1
	// A run has all messages in a row, so only a stream with other subjects between them has many.
	maxScopes, maxRuns = 256, 1 << 18
)

// ledger says what a folder holds. Writers take turns by replacing it.
type ledger struct {
	Format int
	// Scopes has the latest last.
	Scopes []scope
	// Columns is an Arrow schema that holds all files so far. It has changed so many times.
	Columns   []byte
	Widenings int
	// Pending are the files of the last writer, which may have died before it had shown them.
	Pending []string
}

const magic = "PAR1"

// encode gives a Parquet file of no rows, with JSON where those would be. polars reads even the hidden files
// of a folder, and refuses any of another kind.
func (l *ledger) encode(fields []*table.Field) ([]byte, error) {
	empty := &file{fields: fields}
	text, err := json.Marshal(l)
	if err := cmp.Or(err, empty.close()); err != nil {
		return nil, err
	}
	return slices.Insert(empty.data.Bytes(), len(magic), text...), nil
}

func parseLedger(data []byte) (l ledger, err error) {
	err = json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte(magic)))).Decode(&l)
	return l, err
}

// receipt tells one result from all others. With no scope, it is like none.
type receipt struct {
	scope    string
	sequence uint64
	time     int64
}

type scope struct {
	Name string
	Runs runs
}

// runs are sorted, and do not touch.
type runs []run

// run is sequences in a row. newest tells them from those of a stream that was made anew.
type run struct {
	from, to uint64
	newest   int64
}

func (all runs) find(sequence uint64) (_ run, isThere bool) {
	at := sort.Search(len(all), func(i int) bool { return all[i].to >= sequence })
	if at == len(all) || all[at].from > sequence {
		return run{}, false
	}
	return all[at], true
}

func (l *ledger) placeOf(name string) int {
	return slices.IndexFunc(l.Scopes, func(s scope) bool { return s.Name == name })
}

func (l *ledger) lacks(r receipt) bool {
	at := l.placeOf(r.scope)
	if at < 0 {
		return true
	}
	found, isThere := l.Scopes[at].Runs.find(r.sequence)
	return !isThere || r.time > found.newest
}

// add takes receipts that it lacks.
func (l *ledger) add(receipts []receipt) {
	added := map[string]runs{}
	for _, r := range receipts {
		if r.scope != "" {
			added[r.scope] = append(added[r.scope], run{r.sequence, r.sequence, r.time})
		}
	}
	for name, all := range added {
		if at := l.placeOf(name); at >= 0 {
			earlier := l.Scopes[at].Runs
			isReused := func(r run) bool { _, isThere := earlier.find(r.from); return isThere }
			if !slices.ContainsFunc(all, isReused) {
				all = append(all, earlier...)
			}
			l.Scopes = slices.Delete(l.Scopes, at, at+1)
		}
		l.Scopes = append(l.Scopes, scope{name, all.joined()})
	}
	l.Scopes = l.Scopes[max(0, len(l.Scopes)-maxScopes):]
}

func (all runs) joined() (joined runs) {
	slices.SortFunc(all, func(a, b run) int { return cmp.Compare(a.from, b.from) })
	for _, r := range all {
		last := len(joined) - 1
		if last >= 0 && r.from <= joined[last].to+1 {
			joined[last].to = max(joined[last].to, r.to)
			joined[last].newest = max(joined[last].newest, r.newest)
		} else {
			joined = append(joined, r)
		}
	}
	return joined[max(0, len(joined)-maxRuns):]
}

// MarshalText gives base64 of three varints for each run, which count from the run before it.
func (all runs) MarshalText() ([]byte, error) {
	var data []byte
	var last run
	for _, r := range all {
		data = binary.AppendVarint(data, int64(r.from-last.to))
		data = binary.AppendVarint(data, int64(r.to-r.from))
		data = binary.AppendVarint(data, r.newest-last.newest)
		last = r
	}
	return base64.StdEncoding.AppendEncode(nil, data), nil
}

func (all *runs) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	reader := bytes.NewReader(data)
	var last run
	for err == nil && reader.Len() > 0 {
		gap, gapErr := binary.ReadVarint(reader)
		length, lengthErr := binary.ReadVarint(reader)
		later, laterErr := binary.ReadVarint(reader)
		err = cmp.Or(gapErr, lengthErr, laterErr)
		last = run{last.to + uint64(gap), last.to + uint64(gap+length), last.newest + later}
		*all = append(*all, last)
	}
	return err
}
