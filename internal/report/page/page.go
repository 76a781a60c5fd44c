// Package page is the report of a job: one HTML file that needs no network.
package page

import (
	_ "embed" // For the style.
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/summary"
)

//go:embed style.css
var style string

const head = `<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">` +
	`<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`

const failuresShown = 10

// Job is what is known of one. None of its texts holds a secret.
type Job struct {
	Began                          time.Time
	Input, Model, Baseline, Output string
	// A job that has ended has a Summary, or else a Failure.
	Summary *summary.Summary
	Failure string
	// Withheld says what became of the rows of a job that has failed a gate.
	Withheld string
}

// Render gives the whole file.
func Render(j Job) []byte {
	class, title := j.headline()
	body := []any{tag(`header class="`+class+`"`, tag("h1", title), j.verdicts()), j.facts()}
	if s := j.Summary; s != nil {
		drifted, others := splitFeatures(s)
		othersTitle := "The other features"
		if drifted == nil {
			othersTitle = "Features"
		}
		body = append(body,
			section("Features that have drifted", cards(s, drifted)),
			section("The score", score(s)),
			section("The commonest failures", failures(s)),
			section("The shadow beside the main model", shadow(s.Shadow)),
			section(othersTitle, cards(s, others)),
			section("Features", gaps(s)))
	}
	title = "Volley: " + title
	whole := tag(`html lang="en"`,
		tag("head", markup(head), tag("title", title), tag("style", markup(style))), tag("body", body))
	return []byte("<!doctype html>\n" + whole + "\n")
}

func (j Job) headline() (class, title string) {
	switch {
	case j.Failure != "":
		return "bad", "The job has failed"
	case j.Summary == nil:
		return "open", "The job has not ended"
	case len(summary.Failed(j.Summary.Gates)) > 0:
		return "bad", "The job has failed a gate"
	}
	return "good", "The job has passed"
}

func (j Job) verdicts() markup {
	var lines []any
	for line := range strings.Lines(j.Failure) {
		lines = append(lines, tag("p", strings.TrimSpace(line)))
	}
	if j.Summary == nil && j.Failure == "" {
		return tag("p", "It is still running, or it was killed.")
	} else if j.Summary == nil {
		return join(lines)
	}
	for _, v := range j.Summary.Gates {
		mark := tag(`b class="failed"`, "Failed:")
		if v.Passed {
			mark = tag("b", "Passed:")
		}
		lines = append(lines, tag(`p class="gate"`, mark, tag("span", withFlags(sentence(v.Text)))))
	}
	if j.Withheld != "" {
		lines = append(lines, tag("p", withFlags(j.Withheld+".")))
	}
	return join(lines)
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }

var gateFlag = regexp.MustCompile(`--(max|min)-\w+`)

// withFlags keeps each on one line.
func withFlags(text string) markup {
	return markup(gateFlag.ReplaceAllString(string(join(text)), "<code>$0</code>"))
}

func (j Job) facts() markup {
	var facts []any
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, tag("div", tag("dt", name), tag("dd", value)))
		}
	}
	add("Began", j.Began.Format("2006-01-02 15:04 MST"))
	if s := j.Summary; s != nil {
		add("Took", time.Duration(s.Seconds*float64(time.Second)).Round(100*time.Millisecond).String())
		add("Rows scored", humanize.Comma(s.Scored)+" of "+humanize.Comma(s.Rows))
		add("Model version", s.ModelVersion)
	}
	add("Input", j.Input)
	add("Model", j.Model)
	add("Baseline", j.Baseline)
	add("Output", j.Output)
	return tag("dl", facts)
}

// section is left out if it has no content.
func section(title string, content markup) markup {
	if content == "" {
		return ""
	}
	return tag("section", tag("h2", title), content)
}

func score(s *summary.Summary) markup {
	var all []any
	for _, c := range s.Compared {
		if c.IsScore {
			all = append(all, card(s, c))
		}
	}
	if s.Histogram != nil {
		all = append(all, histogram(s.Histogram))
	}
	if all == nil {
		return ""
	}
	return tag(`div class="cards"`, all)
}

func histogram(h *summary.Histogram) markup {
	var most int64
	for _, bin := range h.Bins {
		most = max(most, bin.Rows)
	}
	rows := [][]any{{"", "", "Rows"}}
	for _, bin := range h.Bins {
		edges := drift.Spell(bin.From, bin.To)
		length := bar("now", float64(bin.Rows), float64(most))
		rows = append(rows, []any{edges[0] + " to " + edges[1], length, humanize.Comma(bin.Rows)})
	}
	return tag("article", tag("h3", tag("bdi", "Rows by "+h.Title())), grid("bins", rows...))
}

func failures(s *summary.Summary) markup {
	if len(s.Errors) == 0 {
		return ""
	}
	rows := [][]any{{"Rows", "Error, and its first row"}}
	for _, e := range s.Errors[:min(len(s.Errors), failuresShown)] {
		rows = append(rows, []any{humanize.Comma(e.Rows), join(e.Error, tag("small", e.First))})
	}
	return grid("list", rows...)
}

func shadow(c *summary.Comparison) markup {
	if c == nil {
		return ""
	}
	text := fmt.Sprintf("Both have scored %s rows, and the shadow has missed %s.",
		humanize.Comma(c.Rows), humanize.Comma(c.Missed))
	if c.Classified > 0 {
		text += fmt.Sprintf(" It gives %s of them another class.", percent(float64(c.OtherClass)/float64(c.Classified)))
	}
	if c.Measured > 0 {
		text += fmt.Sprintf(" The mean difference is %.3g, and the largest %.3g.",
			c.MeanDifference, c.LargestDifference)
	}
	if len(c.Largest) == 0 {
		return tag("p", text)
	}
	rows := [][]any{{"Difference", "Main model, and shadow"}}
	for _, row := range c.Largest {
		both := join(row.Main+", and "+row.Shadow, tag("small", row.Row))
		rows = append(rows, []any{fmt.Sprintf("%.3g", row.Difference), both})
	}
	return tag("p", text) + grid("list", rows...)
}
