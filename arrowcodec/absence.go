package arrowcodec

import (
	"fmt"
	"maps"
	"slices"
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
	// current has the features that the latest message lacked.
	current map[string]*absence
	// longest is each feature's longest gap that has ended.
	longest map[string]int
}

type absence struct {
	// from and to are the first and the latest message without it.
	from, to int
	// others are the keys that have come instead.
	others   []string
	isMissed bool
}

// note takes the features that no row of a message has, and returns those that are newly missed.
func (a *absences) note(lacking, others []string) (news []error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == nil {
		a.current = map[string]*absence{}
		a.longest = map[string]int{}
	}
	a.messages++
	for _, name := range lacking {
		if a.current[name] == nil {
			a.current[name] = &absence{from: a.messages}
		}
		gap := a.current[name]
		gap.to = a.messages
		gap.others = others
		if !gap.isMissed && gap.length() >= min(max(minGap, gapFactor*a.longest[name]), maxGap) {
			gap.isMissed = true
			news = append(news, gap.warning(name))
		}
	}
	if len(a.current) > len(lacking) {
		a.endGaps()
	}
	return news
}

func (a *absences) endGaps() {
	for name, gap := range a.current {
		if gap.to < a.messages {
			a.longest[name] = max(a.longest[name], gap.length())
			delete(a.current, name)
		}
	}
}

func (gap *absence) length() int { return gap.to - gap.from + 1 }

func (gap *absence) warning(name string) error {
	return fmt.Errorf("feature %q has been absent from every recent message, and is scored as null%s",
		name, errtext.Nearest(name, gap.others))
}

// noteAbsent takes a message whose keys may lack.
func (c *Codec) noteAbsent(p *plan, batches []table.Batch) {
	for _, warning := range c.absences.note(p.lacking(batches), p.unused) {
		c.log.Warn(warning.Error())
	}
}

func (p *plan) lacking(batches []table.Batch) (features []string) {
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
		lacking := p.lacking(p.withAbsentColumns(t.Batches))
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
	for _, name := range slices.Sorted(maps.Keys(a.current)) {
		if gap := a.current[name]; gap.isMissed {
			warnings = append(warnings, gap.warning(name))
		}
	}
	return warnings
}
