package python

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/volley-inference/volley/model"
)

// request is what a process is to do with some columns.
type request struct {
	Do string `json:"do"`
	// WithTrial has it find out whether a row's answer depends on the other rows.
	WithTrial bool `json:"with_trial"`
}

var (
	scoreAll   = request{"score", true}
	scoreSome  = request{"score", false}
	transform  = request{"transform", true}
	exportLast = request{Do: "export_last"}
	planFront  = request{Do: "plan_front"}
)

// isPlanning holds for a request that scores no row, and whose answer is as large as the model.
func (r request) isPlanning() bool { return r == exportLast || r == planFront }

func (r request) message(columns [][]byte) [][]byte {
	header, _ := json.Marshal(r)
	return append([][]byte{header}, columns...)
}

// exception is the last line of one that the model has raised.
type exception string

func (e exception) Error() string { return string(e) }

// Is makes it a [model.ErrRaised].
func (exception) Is(target error) bool { return target == model.ErrRaised }

// host is the processes of one model, as one.
type host struct {
	pool *pool
	log  *modelLog
	// isRowByRow says that no call has a second row.
	isRowByRow bool
	// misfit is set once a process has said that no call can succeed.
	misfit atomic.Pointer[error]
}

func (h *host) ask(ctx context.Context, r request, columns [][]byte) (answer, error) {
	r.WithTrial = r.WithTrial && !h.isRowByRow
	a, err := h.pool.call(ctx, r, columns)
	if a.Misfit {
		h.misfit.Store(new(fmt.Errorf("%w: %s", model.ErrMisconfigured, a.Error)))
	}
	switch misfit := h.misfit.Load(); {
	case misfit != nil:
		return a, *misfit
	case err == nil && a.Error != "":
		return a, exception(a.Error)
	}
	return a, err
}
