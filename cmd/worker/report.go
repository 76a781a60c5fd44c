package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/config/secret"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/report/page"
	"github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/internal/service"
)

// printSummary keeps it apart from the rows.
func (o scoreOptions) printSummary(done *summary.Summary) error {
	hasRowsOnStdout := o.output == "" && o.stdout() != nil || slices.Contains(o.sinks, "stdout")
	switch {
	case !o.asJSON:
		done.Print(os.Stderr)
		return nil
	case hasRowsOnStdout:
		return json.NewEncoder(os.Stderr).Encode(done)
	}
	return json.NewEncoder(os.Stdout).Encode(done)
}

// judge is nil if the job has passed its gates.
func (o scoreOptions) judge(done *summary.Summary) error {
	var verdicts []string
	failed := summary.Failed(done.Gates)
	for _, v := range failed {
		verdicts = append(verdicts, v.Text)
	}
	switch withheld := o.withheld(done); {
	case len(failed) == 0:
		return nil
	case withheld != "":
		verdicts = append(verdicts, withheld)
	case done.Failed > 0:
		verdicts = append(verdicts, "the _error column says why a row has failed")
	}
	return gateError{errors.New(strings.Join(verdicts, "; "))}
}

// withheld is empty unless a gate has kept the rows from where they were to go.
func (o scoreOptions) withheld(done *summary.Summary) string {
	var kept, looser []string
	for _, v := range summary.Failed(done.Gates) {
		looser = append(looser, v.Looser)
	}
	if len(o.sinks) > 0 {
		kept = append(kept, "no sink was changed")
	}
	if done.OutputKept {
		kept = append(kept, fmt.Sprintf("%s was left as it was, and the result is in %s", o.output, done.FailedOutput))
	}
	if len(kept) == 0 || len(looser) == 0 {
		return ""
	}
	return strings.Join(kept, "; ") + "; " + strings.Join(looser, " with ") + " publishes it"
}

// report is the file of --report. One with no name is never written.
type report struct {
	name string
	job  page.Job
}

// startReport replaces that of an earlier job at once, which would else stand for one that is killed.
func (o scoreOptions) startReport(ctx context.Context, inputs []string) (*report, error) {
	if ending := strings.ToLower(path.Ext(o.report)); o.report != "" && ending != ".html" && ending != ".htm" {
		return nil, config.Usage("--report writes HTML; end its name in .html")
	}
	r := &report{name: o.report, job: page.Job{Began: time.Now(), Input: shown(inputs...)}}
	r.job.Output = shown(o.sinks...)
	if o.output != "" {
		r.job.Output = shown(append([]string{o.output}, o.sinks...)...)
	}
	return r, r.write(ctx)
}

func (r *report) describe(s service.Setup) {
	r.job.Model = shown(s.Model)
	r.job.Baseline = shown(s.Baseline)
}

// shown hides secrets, and all but the first few names.
func shown(names ...string) string {
	const most = 3
	var texts []string
	for _, name := range names[:min(len(names), most)] {
		texts = append(texts, secret.Hide(withoutLogin(name)))
	}
	if len(names) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(texts, ", ")
}

// withoutLogin also leaves out the options of an address.
func withoutLogin(name string) string {
	scheme, _, isAddress := strings.Cut(name, "://")
	address, err := url.Parse(name)
	switch {
	case !isAddress, files.IsS3(name):
		return name
	case err != nil:
		return scheme + "://"
	}
	return strings.TrimSpace(scheme + "://" + address.Host + address.Path + " " + address.Query().Get("table"))
}

// finish is also for a job that was interrupted. It takes either a summary or a failure.
func (r *report) finish(ctx context.Context, o scoreOptions, done *summary.Summary, failure error) error {
	r.job.Summary = done
	if failure != nil {
		r.job.Failure = secret.Hide(failure.Error())
	} else {
		r.job.Withheld = o.withheld(done)
	}
	return r.write(context.WithoutCancel(ctx))
}

func (r *report) write(ctx context.Context) error {
	if r.name == "" {
		return nil
	}
	place, err := files.OpenShared(ctx, r.name)
	if err == nil {
		err = place.Write(ctx, r.name, page.Render(r.job))
	}
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}
