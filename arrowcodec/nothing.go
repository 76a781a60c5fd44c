package arrowcodec

import (
	"fmt"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// noForm is the form, and the encoder, of a model that takes nothing.
type noForm struct{}

func (p *Plan) planNothing() (form, error) {
	if len(p.config.Features) > 0 || len(p.config.Rename) > 0 {
		return nil, fmt.Errorf("%s and %s need a model; leave them out", setting.Features, setting.Rename)
	}
	p.outputs = []output{}
	return noForm{}, nil
}

func (noForm) bind([]*table.Field) (encoder, []error) { return noForm{}, nil }

func (noForm) explain(_ []pick.Source, line func(...string)) { line("There is no model.\n") }

func (noForm) declared() []*input { return nil }

func (noForm) group() string { return "" }

func (noForm) encode(*part, table.Batch) error { return nil }

func (noForm) measure(_ *part, _ int, shapes []byte) (int, []byte, bool) { return 0, shapes, true }

func (noForm) add(*Batch, *part, int, int) {}

// NeedsNoCall says that Result may be given one Answer for all rows, with empty Scores.
func (p *Plan) NeedsNoCall() bool { return p.spec.Takes == model.Nothing }
