package arrowcodec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/table"
)

const (
	// A feature is missed after so many messages without it, or after gapFactor times its longest
	// gap so far, so that one that is only rare is left alone.
	minGap, maxGap = 20, 10_000
	gapFactor      = 10
)

// absences watches for a feature whose key has stopped coming, as after it was renamed.
type absences struct {
	mu       sync.Mutex
	messages int
	// byFeature has the latest gap of each that has had one.
	byFeature map[string]*absence
}

type absence struct {
	// from and to are the first and the latest message without it.
	from, to int
	// longest is that of the gaps before.
	longest int
	// others are the keys that have come instead.
	others []string
}

// note takes the features that no row of a message has, and returns those that are newly missed.
func (a *absences) note(lacking, others []string) (news []error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byFeature == nil {
		a.byFeature = map[string]*absence{}
	}
	a.messages++
	for _, name := range lacking {
		gap := a.byFeature[name]
		if gap == nil {
			gap = &absence{from: a.messages}
			a.byFeature[name] = gap
		} else if gap.to < a.messages-1 {
			gap.longest = max(gap.longest, gap.length())
			gap.from = a.messages
		}
		gap.to = a.messages
		gap.others = others
		if gap.length() == gap.limit() {
			news = append(news, gap.warning(name))
		}
	}
	return news
}

func (gap *absence) length() int { return gap.to - gap.from + 1 }

func (gap *absence) limit() int { return min(max(minGap, gapFactor*gap.longest), maxGap) }

func (gap *absence) warning(name string) error {
	nearest := errtext.Nearest(name, gap.others)
	// A name is often changed by a word before or after it.
	isRelated := func(key string) bool {
		key, name := table.FoldName(key), table.FoldName(name)
		return min(len(key), len(name)) > 2 && (strings.Contains(key, name) || strings.Contains(name, key))
	}
	if at := slices.IndexFunc(gap.others, isRelated); nearest == "" && at >= 0 {
		nearest = fmt.Sprintf(" (did you mean %s?)", errtext.Quote(gap.others[at]))
	}
	return fmt.Errorf("feature %q has been absent from every recent message, and is scored as null%s", name, nearest)
}

// noteAbsent takes a message whose keys may lack.
func (c *Codec) noteAbsent(p *plan, batches []table.Batch) {
	var few [4]string
	for _, warning := range c.absences.note(p.appendLacking(few[:0], batches), p.unused) {
		c.log.Warn(warning.Error())
	}
}

func (p *plan) appendLacking(features []string, batches []table.Batch) []string {
	for _, s := range p.sources {
		if !s.isInSomeRow(batches) {
			features = append(features, s.slot.column)
		}
	}
	if len(features) < 2 {
		return features
	}
	// One column may feed several inputs.
	slices.Sort(features)
	return slices.Compact(features)
}

// absentFrom names the features that no row of the tables has a key for.
func (c *Codec) absentFrom(tables []*table.Table) (features []string) {
	for i, t := range tables {
		p := c.planFor(t)
		lacking := p.appendLacking(nil, p.withAbsentColumns(t.Batches))
		if i == 0 {
			features = lacking
		}
		features = slices.DeleteFunc(features, func(name string) bool { return !slices.Contains(lacking, name) })
	}
	return features
}

func (s *source) isInSomeRow(batches []table.Batch) bool {
	if p := s.column.path; len(batches) == 1 && len(p) == 1 && batches[0].Columns[p[0]].Absent == nil {
		return true
	}
	for i := range batches {
		for row := range batches[i].Rows {
			if s.column.path.isGiven(&batches[i], row) {
				return true
			}
		}
	}
	return false
}

// missedFeatures has a warning for each that recent messages have lacked.
func (c *Codec) missedFeatures() (warnings []error) {
	a := &c.absences
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(a.byFeature)) {
		if gap := a.byFeature[name]; gap.to == a.messages && gap.length() >= gap.limit() {
			warnings = append(warnings, gap.warning(name))
		}
	}
	return warnings
}
