package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/volley-inference/volley/internal/jet/roster"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/figures"
)

// printScores shows how each model's scores of the last minute are spread.
func printScores(out io.Writer, workers []roster.Worker) {
	heading := "\n    SCORES, LAST MINUTE\tVERSION\tROWS\tMEAN\t5%\tMEDIAN\t95%\t\n"
	for _, w := range workers {
		for _, m := range w.Models {
			spread := "-\t-\t-\t-"
			if s := m.Scores; s != nil {
				spread = fmt.Sprintf("%.3g\t%.3g\t%.3g\t%.3g", s.Mean, s.Low, s.Median, s.High)
			}
			_, _ = fmt.Fprintf(out, "%s    %s %s\t%s\t%d\t%s\t%s\n", heading, errtext.Printable(w.ID),
				errtext.Printable(m.Role), errtext.Printable(cmp.Or(m.Version, "-")), m.Rows, spread, remarksOn(m))
			heading = ""
		}
	}
}

func remarksOn(m figures.Model) string {
	var remarks []string
	if m.Differences != nil {
		remarks = append(remarks, fmt.Sprintf("differs by %.3g on average", m.Differences.Mean))
	}
	if m.OtherClass != nil {
		remarks = append(remarks, fmt.Sprintf("%.1f%% in another class", 100**m.OtherClass))
	}
	if m.Missed > 0 {
		remarks = append(remarks, fmt.Sprintf("%d rows missed", m.Missed))
	}
	return strings.Join(remarks, ", ")
}

func printLookups(out io.Writer, workers []roster.Worker) {
	heading := "\n    LOOKUP\tHITS\tMISSES\tTIME OF A FETCH\n"
	for _, w := range workers {
		for _, l := range w.Lookups {
			took := time.Duration(l.Seconds * float64(time.Second)).Round(10 * time.Microsecond)
			_, _ = fmt.Fprintf(out, "%s    %s\t%d\t%d\t%s\n",
				heading, errtext.Printable(w.ID+" "+l.Name), l.Hits, l.Misses, took)
			heading = ""
		}
	}
}

func printWindows(out io.Writer, workers []roster.Worker) {
	heading := "\n    WINDOWS\tKEYS\tMEMORY\tLATE ROWS\t\n"
	for _, w := range workers {
		if w.Windows == nil {
			continue
		}
		remark := ""
		if w.Windows.Behind > 0 {
			remark = fmt.Sprintf("catching up, with %d messages to read", w.Windows.Behind)
		}
		_, _ = fmt.Fprintf(out, "%s    %s\t%d\t%.1f MiB\t%d\t%s\n", heading, errtext.Printable(w.ID),
			w.Windows.Keys, float64(w.Windows.Bytes)/(1<<20), w.Windows.Late, remark)
		heading = ""
	}
}

// printDrift shows the few that are furthest from the baseline.
func printDrift(out io.Writer, workers []roster.Worker) {
	const most = 5
	heading := "\n    DRIFT FROM THE BASELINE\tPSI\t\n"
	for _, w := range workers {
		names := slices.Sorted(maps.Keys(w.Drift))
		slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(w.Drift[b], w.Drift[a]) })
		for _, name := range names[:min(len(names), most)] {
			_, _ = fmt.Fprintf(out, "%s    %s\t%.3f\t\n", heading, errtext.Printable(w.ID+" "+name), w.Drift[name])
			heading = ""
		}
	}
}
