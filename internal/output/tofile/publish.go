package tofile

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"regexp"

	"github.com/volley-inference/volley/internal/files"
)

// Finish comes after the last row. If the job passes its gates, it publishes the rows to the sinks and the
// output. If not, it changes no sink and replaces no file.
func (o *File) Finish(ctx context.Context) error {
	if err := o.complete(); err != nil || o.scratch == nil {
		return err
	}
	// What a sink refuses is not saved, as that may be mended before the next run.
	saved := o.state
	saved.Summary = saved.Summary.Clone()
	sum := &o.state.Summary
	commit := func() error { return nil }
	if o.config.Sinks != nil && o.config.Gates.Allow(sum) {
		var err error
		if commit, err = o.config.Sinks.Stage(ctx, o.asJob(), sum); err != nil {
			return err
		}
	}
	if !o.config.Gates.Allow(sum) {
		return o.withhold(ctx, saved)
	}
	if err := commit(); err != nil {
		return err
	}
	if err := o.publish(ctx, o.config.Output); err != nil {
		return err
	}
	o.scratch.saved = false
	if withheld := o.state.Withheld; withheld != "" && withheld != o.config.Output {
		return remove(ctx, withheld)
	}
	return nil
}

// complete ends the partial output, so that no later run has to score a row.
func (o *File) complete() error {
	if o.state.IsScored {
		return nil
	}
	if o.writer == nil && len(o.waiting) == 0 {
		return errors.New("there is no input")
	}
	if o.writer == nil {
		if err := o.startAndWriteWaiting(); err != nil {
			return err
		}
	}
	if err := o.addAllRows(); err != nil {
		return err
	}
	if err := o.writer.Close(); err != nil {
		return err
	}
	o.state.Summary.Escaped = o.writer.Escaped
	if err := o.buffer.Flush(); err != nil || o.scratch == nil {
		return err
	}
	o.state.IsScored = true
	o.state.Writer = json.RawMessage("{}")
	return o.scratch.save(o.state)
}

// withhold keeps the state, so that a looser gate can publish the rows.
func (o *File) withhold(ctx context.Context, saved state) error {
	saved.Withheld = o.config.Output
	if saved.Withheld != "" && files.Exists(ctx, saved.Withheld) {
		saved.Withheld = failedName(saved.Withheld)
		o.state.Summary.OutputKept = true
		o.state.Summary.FailedOutput = saved.Withheld
	}
	if err := o.scratch.save(saved); err != nil {
		return err
	}
	return o.publish(ctx, saved.Withheld)
}

var ending = regexp.MustCompile(`(?i)(\.[^./\\]+(\.gz|\.zst)?)?$`)

// failedName is NAME.failed.EXT.
func failedName(output string) string {
	at := ending.FindStringIndex(output)[0]
	return output[:at] + ".failed" + output[at:]
}

func remove(ctx context.Context, name string) error {
	place, err := files.OpenShared(ctx, name)
	if err != nil {
		return err
	}
	return place.Remove(ctx, name)
}

// publish takes an empty name for standard output.
func (o *File) publish(ctx context.Context, name string) error {
	switch {
	case o.config.Sinks == nil:
		return o.scratch.diskError(files.Publish(ctx, o.scratch.file, name))
	case name == "" && o.config.Stdout == nil:
		return nil
	case name == "":
		return o.convert(o.config.Stdout)
	}
	file, err := os.Create(o.scratch.path("output"))
	if err != nil {
		return err
	}
	if err = o.convert(file); err == nil {
		err = files.Publish(ctx, file, name)
	}
	return o.scratch.diskError(errors.Join(err, file.Close()))
}
