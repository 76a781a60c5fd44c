package fast

import (
	"errors"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

// LastPlan is the host's account of a last step.
type LastPlan struct {
	Kind      string
	Width     int
	TakesGaps bool `json:"takes_gaps"`

	// Missing is for XGBoost, Sizes and Divisor for trees, and Base for those and for weights.
	Missing *float32
	Sizes   []int
	Divisor float64
	Base    []float64

	// Owners are the columns that contributions go to, and OwnerOf has the place there for each feature.
	Owners  []string
	OwnerOf []int `json:"owner_of"`
	// IsNamed says that the Owners are not made up.
	IsNamed bool `json:"is_named"`
}

// Last scores a matrix. It is safe for concurrent use.
type Last struct {
	LastPlan
	outputs
	engine engine
	link   link
	// rawScores is how many the engine has for a row.
	rawScores int
}

// NewLast takes a made-up matrix, Python's outputs for it and the classes, and then the step's own parts.
func NewLast(plan LastPlan, parts [][]byte) (l *Last, err error) {
	l = &Last{LastPlan: plan}
	l.engine, err = newEngine(plan, parts[3:])
	if err != nil {
		return nil, err
	}
	trial, err := ReadMatrix(parts[0], plan.Width)
	if err != nil {
		return nil, err
	}
	l.outputs, err = learnOutputs(parts[1], parts[2])
	if err != nil {
		return nil, err
	}
	wanted, err := l.Read(parts[1])
	if err != nil {
		return nil, err
	}
	raw := l.engine.score(trial)
	l.rawScores = len(raw) / trial.Rows()
	for _, l.link = range l.possibleLinks() {
		ours := l.finish(raw, slices.Clone(trial.unsure))
		if ours.width == l.width && 2*len(ours.Unsure()) < trial.Rows() && ours.Compare(wanted) == nil {
			return l, nil
		}
	}
	return nil, errors.New("in a trial, Volley's engine has given other scores than Python")
}

func (l *Last) possibleLinks() []link {
	if l.scoresName == "" {
		return []link{asTheyAre, bothSides}
	}
	return links
}

// Score leaves rows to Python that it is unsure of.
func (l *Last) Score(m *Matrix) *Scores {
	m.markUnsure(l.TakesGaps)
	return l.finish(l.engine.score(m), slices.Clone(m.unsure))
}

func (l *Last) finish(raw []float64, unsure []bool) *Scores {
	s := &Scores{unsure: unsure, values: make([]float64, 0, len(unsure)*max(l.width, l.rawScores))}
	for row := range slices.Chunk(raw, l.rawScores) {
		s.values = l.link(s.values, row)
	}
	s.width = len(s.values) / len(unsure)
	// A forest's votes add up as in Python, so even its ties end the same way.
	isExact := l.Kind == "trees" && s.width == l.rawScores && slices.Equal(s.values, raw)
	for row := range unsure {
		best, lead := highest(s.row(row))
		isClose := l.isClassifier() && lead < closeCall && !isExact
		if isClose || math.IsNaN(lead) {
			unsure[row] = true
		}
		if l.isClassifier() {
			s.classes = append(s.classes, best)
		}
	}
	return s
}

// closeCall is a lead that rounding could undo.
const closeCall = 1e-6

// highest also says by how much. That is NaN if any value is not finite.
func highest(values []float64) (at int, lead float64) {
	lead = math.Inf(1)
	for i, value := range values {
		if value > values[at] {
			at = i
		}
	}
	for i, value := range values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return at, math.NaN()
		}
		if i != at {
			lead = min(lead, values[at]-value)
		}
	}
	return at, lead
}

// ExplainedScores is how many raw scores have contributions. Of two classes only the second has.
func (l *Last) ExplainedScores() int {
	if l.classes.Len == 2 {
		return 1
	}
	return l.rawScores
}

// Explain gives, for each of those of each row, the sum for each owner and then the bias.
func (l *Last) Explain(m *Matrix) []float64 {
	owners := len(l.Owners)
	sums := make([]float64, 0, m.Rows()*l.ExplainedScores()*(owners+1))
	seen := 0
	l.engine.explain(m, func(terms []float64) {
		seen++
		if l.ExplainedScores() < l.rawScores && seen%l.rawScores != 0 {
			return
		}
		sums = append(sums, make([]float64, owners+1)...)
		own := sums[len(sums)-owners-1:]
		for feature, owner := range l.OwnerOf {
			own[owner] += terms[feature]
		}
		own[owners] = terms[l.Width]
	})
	return sums
}

// Ranges joins rows that follow each other.
func Ranges(rows []int) (ranges []table.Range) {
	for _, row := range rows {
		ranges = table.AppendRow(ranges, row)
	}
	return ranges
}
