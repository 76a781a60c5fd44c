package local

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/model"
)

// retryEvery is how often a version that was not accepted is offered again.
const retryEvery = 2 * time.Second

// Spec is the version's own, with its name and number.
func (v *version) Spec() model.Spec { return v.spec }

// HasVersions reports whether it is a folder of them.
func (m *Model) HasVersions() bool { return m.folder != "" }

// Problem says why a higher version does not serve, or is nil.
func (m *Model) Problem() error {
	if problem := m.problem.Load(); problem != nil {
		return *problem
	}
	return nil
}

// Watch follows the folder until ctx ends, and swaps versions in between calls.
// One with other inputs or outputs cannot be swapped in under a running pipeline:
// once accept takes it, Watch returns a function that does so afterwards.
func (m *Model) Watch(ctx context.Context, accept func(model.Model) error) (swap func()) {
	for outage.Sleep(ctx, pollEvery) {
		next, err := m.findNext(true)
		m.report(err)
		if next == nil {
			next = m.takeHeld()
		}
		if next == nil && err == nil {
			m.forgetProblemIfHighest()
		}
		if next == nil {
			continue
		}
		if m.hasSameShape(next) {
			m.swap(next)
		} else if err := accept(next.version); err == nil {
			return func() { m.swap(next) }
		} else {
			m.hold(next, err)
		}
	}
	return nil
}

// FallBack is for before the first call. If accept refuses the current version and
// takes a lower one, that one serves, and Watch goes on to offer the higher.
func (m *Model) FallBack(accept func(model.Model) error) {
	refusal := accept(m.current)
	if refusal == nil {
		return
	}
	number, _ := strconv.ParseInt(m.current.label, 10, 64)
	highest := &candidate{m.current, number, m.stamp}
	m.broken[number] = m.stamp
	m.current = nil
	m.stamp = ""
	for {
		lower, _ := m.findNext(false)
		if lower == nil {
			m.current = highest.version
			m.stamp = highest.stamp
			return
		}
		if accept(lower.version) == nil {
			m.current = lower.version
			m.stamp = lower.stamp
			m.hold(highest, refusal)
			return
		}
		m.broken[lower.number] = lower.stamp
		// It may be wanted when the others are gone.
		defer delete(m.broken, lower.number)
		_ = lower.close()
	}
}

// hasSameShape does not hold for outputs that only a reply shows.
func (m *Model) hasSameShape(next *candidate) bool {
	spec := next.spec
	spec.Version = m.current.spec.Version
	return len(spec.Outputs) > 0 && reflect.DeepEqual(spec, m.current.spec)
}

func (m *Model) hold(refused *candidate, reason error) {
	m.dropHeld()
	m.held = refused
	m.retryAt = time.Now().Add(retryEvery)
	// This keeps findNext from loading it again.
	m.broken[refused.number] = refused.stamp
	m.report(fmt.Errorf("version %d: %w", refused.number, reason))
}

// takeHeld returns nil unless it is time, and the version is still as it was loaded.
func (m *Model) takeHeld() *candidate {
	if m.held != nil && stampOf(m.folder, m.held.number) != m.held.stamp {
		m.dropHeld()
	}
	if time.Now().Before(m.retryAt) {
		return nil
	}
	held := m.held
	m.held = nil
	return held
}

func (m *Model) dropHeld() {
	if m.held != nil {
		_ = m.held.close()
		delete(m.broken, m.held.number)
		m.held = nil
	}
}

// report logs a problem once.
func (m *Model) report(err error) {
	if err == nil || fmt.Sprint(err) == fmt.Sprint(errors.Unwrap(m.Problem())) {
		return
	}
	m.problem.Store(new(fmt.Errorf("a version of the model cannot be used, so another serves: %w", err)))
	m.log.Error("a version of the model cannot be used, so another serves", "model", m.name, "error", err)
}

// forgetProblemIfHighest keeps it while a higher version lies there as it failed.
func (m *Model) forgetProblemIfHighest() {
	if m.Problem() == nil {
		return
	}
	current, _ := strconv.ParseInt(m.current.label, 10, 64)
	for number, stamp := range m.broken {
		if number >= current && stamp != m.stamp && stamp == stampOf(m.folder, number) {
			return
		}
	}
	m.problem.Store(nil)
}
