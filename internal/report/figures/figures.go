// Package figures is what a worker tells worker status of its scores and lookups.
package figures

// Figures are those of one pipeline in one worker.
type Figures struct {
	Models  []Model  `json:"models,omitempty"`
	Lookups []Lookup `json:"lookups,omitempty"`
	Windows *Windows `json:"windows,omitempty"`
	Usage   Usage    `json:"usage,omitzero"`
	// Drift has the PSI of each feature and of the score, if there is a baseline.
	Drift map[string]float64 `json:"drift,omitempty"`
}

// Usage is that of a main model that reads or writes text.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	CutRows      int64 `json:"cut_rows"`
}

// Plus is the sum of two.
func (u Usage) Plus(more Usage) Usage {
	return Usage{u.InputTokens + more.InputTokens, u.OutputTokens + more.OutputTokens, u.CutRows + more.CutRows}
}

// Model is one of the main, the shadow and the canary model.
type Model struct {
	Role    string `json:"role"`
	Version string `json:"version"`
	// Rows have had its score. Missed are those that a shadow or canary was meant to score, and did not.
	Rows   int64 `json:"rows"`
	Missed int64 `json:"missed"`
	// Scores, and a shadow's Differences from the result's, are nil unless the last minute had any.
	Scores      *Spread `json:"scores"`
	Differences *Spread `json:"differences,omitempty"`
	// OtherClass is the share of those rows to which a shadow gives another class.
	OtherClass *float64 `json:"other_class,omitempty"`
}

// Spread describes some numbers.
type Spread struct {
	Mean   float64 `json:"mean"`
	Low    float64 `json:"p05"`
	Median float64 `json:"p50"`
	High   float64 `json:"p95"`
}

// Lookup counts rows since the start.
type Lookup struct {
	Name   string `json:"name"`
	Hits   int64  `json:"hits"`
	Misses int64  `json:"misses"`
	// Seconds is what a fetch has taken lately.
	Seconds float64 `json:"seconds"`
}

// Windows are all of a pipeline's together.
type Windows struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
	// Late counts the rows since the start whose time was too late, or in the future.
	Late int64 `json:"late_rows"`
	// Behind counts the messages that are still to be read, while the worker is catching up.
	Behind int64 `json:"behind"`
}
