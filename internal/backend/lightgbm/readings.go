package lightgbm

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// The file lists the categories of the frame's categorical columns, in order, but not
// which features those were. An ordered one is trained as numbers, and integers can be
// categorical with no list. A reading gives each list to a feature whose values in
// training could have been its codes.

// seen is what training saw of one feature.
type seen struct {
	name          string
	isCategorical bool
	// values are a categorical's own, and else the least and the greatest. A feature
	// that was of no use has none.
	values []int
	// mayBeCodes is false once a value or a threshold shows a fraction or a negative number.
	mayBeCodes bool
}

// parseSeen reads "[0:2]", "-1:0:2:1" or "none".
func parseSeen(name, info string, isDeclared bool) seen {
	isRange := strings.HasPrefix(info, "[")
	s := seen{name: name, isCategorical: isDeclared || info != "none" && !isRange, mayBeCodes: true}
	if info == "none" {
		return s
	}
	for text := range strings.SplitSeq(strings.Trim(info, "[]"), ":") {
		switch value, err := strconv.Atoi(text); {
		case err != nil || value < 0 && isRange:
			s.mayBeCodes = false
		case value >= 0:
			s.values = append(s.values, value)
		}
	}
	return s
}

// noteThresholds rules out the features that a tree splits elsewhere than at or between integers.
func noteThresholds(features []seen, trees []section) {
	for _, tree := range trees {
		r := &reader{section: tree}
		used := r.ints("split_feature", -1)
		for i, threshold := range r.floats("threshold", len(used)) {
			if r.err == nil && math.Abs(math.Remainder(threshold, 0.5)) > 1e-6 && threshold < 1e30 {
				features[used[i]].mayBeCodes = false
			}
		}
	}
}

func (s seen) holdsCodes(list categoryList) bool {
	return s.mayBeCodes && (len(s.values) == 0 || slices.Max(s.values) < len(list.names))
}

// span is how many codes lie between the least and the greatest value.
func (s seen) span() int {
	if len(s.values) == 0 {
		return 0
	}
	return slices.Max(s.values) - slices.Min(s.values) + 1
}

// readings has the earliest and the latest feature that each list can belong to.
type readings struct {
	features    []seen
	lists       []categoryList
	first, last []int
}

// findReadings gives the lists only to the features that are allowed. It is nil if none fits.
func findReadings(features []seen, lists []categoryList, isAllowed func(seen) bool) *readings {
	r := &readings{features, lists, make([]int, len(lists)), make([]int, len(lists))}
	fits := func(at, list int) bool { return isAllowed(features[at]) && features[at].holdsCodes(lists[list]) }
	at := 0
	for i := range lists {
		for at < len(features) && !fits(at, i) {
			at++
		}
		if at == len(features) {
			return nil
		}
		r.first[i] = at
		at++
	}
	at = len(features) - 1
	for i := range slices.Backward(lists) {
		for !fits(at, i) {
			at--
		}
		r.last[i] = at
		at--
	}
	return r
}

// candidates are the features that a list has in any reading.
func (r *readings) candidates(list int) (found []int) {
	for at := r.first[list]; at <= r.last[list]; at++ {
		if r.features[at].holdsCodes(r.lists[list]) {
			found = append(found, at)
		}
	}
	return found
}

// giveLists sets the features' categories. listed names those whose categories the user gives.
func giveLists(features []model.Feature, trained []seen, lists []categoryList, listed []string) error {
	all := findReadings(trained, lists, func(seen) bool { return true })
	if all == nil {
		return requireListing(trained, lists, listed)
	}
	// Most frames have no ordered categorical.
	usual := findReadings(trained, lists, func(s seen) bool { return s.isCategorical })
	isListedNumber := func(s seen) bool { return !s.isCategorical && slices.Contains(listed, s.name) }
	if usual == nil || slices.ContainsFunc(trained, isListedNumber) {
		usual = all
	}
	listed = slices.Clone(listed)
	for i, list := range lists {
		candidates := all.candidates(i)
		owner := usual.first[i]
		isSure := owner == usual.last[i] && !hasEqualRival(trained, owner, candidates, list)
		named := slices.IndexFunc(candidates, func(at int) bool { return slices.Contains(listed, trained[at].name) })
		switch {
		case isSure:
			give(features, owner, list)
			if !slices.Contains(listed, trained[owner].name) && !list.areOwnCodes() {
				noteDoubt(features, candidates, doubtAbout(trained, candidates, list))
			}
		case list.areOwnCodes():
			continue
		case named < 0:
			return fmt.Errorf("it %s", doubtAbout(trained, candidates, list))
		default:
			owner = candidates[named]
		}
		listed = slices.DeleteFunc(listed, func(name string) bool { return name == trained[owner].name })
	}
	return nil
}

// requireListing is for a file in which no reading fits.
func requireListing(trained []seen, lists []categoryList, listed []string) error {
	needed := slices.DeleteFunc(slices.Clone(lists), categoryList.areOwnCodes)
	if len(listed) >= len(needed) {
		return nil
	}
	var everyFeature []int
	for at := range trained {
		everyFeature = append(everyFeature, at)
	}
	return fmt.Errorf("it %s", doubtAbout(trained, everyFeature, needed[len(listed)]))
}

// hasEqualRival reports whether the usual reading could be wrong without showing it.
// With a list of words it shows: words then reach a feature that takes numbers.
func hasEqualRival(trained []seen, owner int, candidates []int, list categoryList) bool {
	if !list.looksLikeNumbers() {
		return false
	}
	// If the owner was trained on plain integers, those that are not listed give it away.
	isUnlisted := func(value int) bool { return !slices.Contains(list.names, strconv.Itoa(value)) }
	wouldShow := slices.ContainsFunc(trained[owner].values, isUnlisted)
	return slices.ContainsFunc(candidates, func(at int) bool {
		span := trained[at].span()
		// It does not matter which of two features that are of no use has the list.
		matters := span > 0 || trained[owner].span() > 0
		return at != owner && matters && (span >= trained[owner].span() || !wouldShow)
	})
}

func give(features []model.Feature, owner int, list categoryList) {
	features[owner].Categorical = true
	features[owner].Categories = list.names
	features[owner].NumericCategories = list.areNumbers
}

func noteDoubt(features []model.Feature, candidates []int, doubt string) {
	if len(candidates) == 1 {
		return
	}
	for _, at := range candidates {
		if features[at].Doubt == "" {
			features[at].Doubt = "the model " + doubt
		}
	}
}

func doubtAbout(trained []seen, candidates []int, list categoryList) string {
	var names []string
	for _, at := range candidates {
		names = append(names, trained[at].name)
	}
	return fmt.Sprintf("does not say which of the features %s has the categories %s, "+
		"as happens with an ordered pandas categorical; "+
		"say it in the config, as in inputs: {FEATURE: {categories: [...]}}",
		errtext.List(names), errtext.List(list.names))
}

// categoryList is those of one column of the frame.
type categoryList struct {
	names      []string
	areNumbers bool
}

func (l categoryList) areOwnCodes() bool {
	for code, name := range l.names {
		if name != strconv.Itoa(code) {
			return false
		}
	}
	return true
}

// looksLikeNumbers also holds for texts such as "007", which a CSV file cannot tell from numbers.
func (l categoryList) looksLikeNumbers() bool {
	return !slices.ContainsFunc(l.names, func(name string) bool {
		_, isNumber := number.Parse([]byte(name))
		return !isNumber
	})
}
