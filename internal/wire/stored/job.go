package stored

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"
)

// JobFormat is the version of a job's state.json. The first lacks what follows Checksum.
const JobFormat = 2

// Job is all that is needed to go on with one.
type Job[Summary any] struct {
	Format int
	// Inputs and Settings are hashes. Inputs is empty for a job that cannot be resumed.
	Inputs, Settings string
	// KeepsBlankRows is false in a job whose Next does not count the CSV lines of only separators.
	KeepsBlankRows bool `json:",omitempty"`

	Next    Place
	Summary Summary
	// Schema and Writer continue the partial output, whose first Bytes have this Checksum.
	Schema   []byte
	Writer   json.RawMessage `json:",omitempty"`
	Bytes    int64
	Checksum uint32

	// FirstScores are the outputs of the first rows, as JSON.
	FirstScores []string `json:",omitempty"`
	// Began is the time of all rows in the sinks, and Kept what those need to know of the first columns.
	Began time.Time
	Kept  []Column `json:",omitempty"`
	// IsScored says that the partial output is complete.
	IsScored bool `json:",omitempty"`
	// Bins is a hash of those of the baseline, for which the Summary has counts.
	Bins string `json:",omitempty"`
	// Withheld is where it went, as the job has failed a gate.
	Withheld string `json:",omitempty"`
}

// Column is what an Arrow schema does not hold of a table.Field.
type Column struct {
	IsFromJSON, IsFeature bool
	Words                 []string
}

// Place is a row of a job's input: its file, and the rows before it there.
type Place struct {
	Source int
	Row    int64
}

// IsBefore goes by the order of the input.
func (p Place) IsBefore(q Place) bool {
	return p.Source < q.Source || p.Source == q.Source && p.Row < q.Row
}

// JobSettings are all that shape a job's results besides its input. A half-done job is known by
// their Hash, which has to stay as it is: a new field of any of them is left out of its JSON when it is zero.
type JobSettings struct {
	Model, Name, Input string
	Backend, Columns   any
	// Version is nil if running workers do the scoring.
	Version               *string
	Shadow, ShadowVersion string
	Lookups               []string
	Expressions           any

	Write                      any
	ChunkRows                  int
	Encoding, Decimal, Escapes string
	ColumnNames                []string
	Limit                      int64
	HasSinks                   bool
}

// Hash is Job.Settings.
func (s JobSettings) Hash() string {
	scoring := []any{s.Model, s.Backend, s.Columns, s.Name, s.Input}
	if s.Version != nil {
		scoring = append(scoring, s.Version)
	}
	if s.Shadow != "" || s.Lookups != nil {
		scoring = append(scoring, s.Shadow, s.ShadowVersion, s.Lookups)
	}
	all := []any{string(asJSON(scoring)), s.Write, s.ChunkRows, s.Encoding, s.Decimal}
	if s.Escapes != "" || s.ColumnNames != nil {
		all = append(all, s.Escapes, s.ColumnNames)
	}
	if s.Limit > 0 {
		all = append(all, s.Limit)
	}
	if s.HasSinks {
		all = append(all, "sinks")
	}
	if s.Expressions != nil {
		all = append(all, s.Expressions)
	}
	return Hash(all...)
}

// Hash is the same for values whose JSON is.
func Hash(values ...any) string { return fmt.Sprintf("%x", sha256.Sum256(asJSON(values))) }

func asJSON(values []any) []byte {
	// Nothing that is passed here fails to encode.
	data, _ := json.Marshal(values) //nolint:errchkjson
	return data
}
