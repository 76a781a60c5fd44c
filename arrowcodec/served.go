package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

var jsonNaN = []byte("NaN")

// chooseFramePolicy turns text and booleans into JSON where they may be null, as
// nothing else carries a None to pandas.
func (r *rule) chooseFramePolicy(in *input) error {
	frame := cmp.Or(in.frame, &model.DataFrame{})
	switch t := in.Type; {
	case number.IsFloatType(t):
	case t != model.Text && t != model.Bool && t != model.JSON:
		r.whyNoNulls = fmt.Sprintf("a data frame's %s column cannot be sent one", t)
	case frame.NoJSON != "":
		r.whyNoNulls = frame.NoJSON
	}
	switch wantsNull := r.policy == NullsNone || r.policy == NullsNaN; {
	case r.whyNoNulls != "" && (r.policy == "" || wantsNull):
		r.policy = NullsReject
	case r.policy == "":
		r.policy = NullsNone
	}
	if in.Type == model.JSON || !number.IsFloatType(in.Type) && (r.policy == NullsNone || r.policy == NullsNaN) {
		r.asJSON = in.Type
		r.dataType = model.JSON
		in.Type = model.JSON
	}
	if r.asJSON != 0 && frame.NoJSON != "" {
		return errors.New("its column is nested, or of no known type, and " + frame.NoJSON)
	}
	return nil
}

// frameNull is what pandas would hold: NaN among numbers and wherever read_csv finds a
// gap, and else None.
func (s *source) frameNull(c *Codec) []byte {
	r, values := s.rule, s.leaf.Decoded()
	isUntyped := cells.Untyped(values) || values.Is(table.RawJSON) && r.asJSON != model.JSON
	if r.asJSON == model.JSON && isNumeric(values) || r.isDefault && isUntyped {
		return jsonNaN
	}
	if r.isDefault && values.IsText() && r.frame != nil {
		if r.frame.FollowsPandas && s.leaf.Meta(wire.HadNaNKey) == "true" {
			return jsonNaN
		}
		c.noteNone.Do(func() {
			c.log.Info("a null in a text column reaches the model as None, which scikit-learn's imputers do not take "+
				"for missing; if the model was trained on NaN there, give "+setting.Nulls.For(s.column, "nan"),
				"column", s.field.Name)
		})
	}
	return r.fill
}

func (r *rule) frameRefusal(f *table.Field) string {
	switch {
	case r.dataType == model.DateTime && f.Kind != table.Date && f.Kind != table.Timestamp && !f.IsText():
		return "cast it to a timestamp"
	case r.asJSON == model.Text && !f.IsText():
		return "cast it to a string"
	case r.asJSON == model.Bool && f.Kind != table.Bool:
		return "cast it to a boolean"
	case r.asJSON == model.JSON && (f.IsBinary() || f.Kind == table.Date || f.Kind == table.Timestamp):
		return "say what it is with type: under inputs: in the config"
	}
	return ""
}

func errInexact(n number.Number) error {
	return fmt.Errorf("%s is above 2^53, and would be rounded as the float that carries a missing value; "+
		"set nulls: reject for the column, to send integers", n)
}

// frameValue writes a value that is not null as JSON or as a time.
func (r *rule) frameValue(a *table.Array, i int) ([]byte, error) {
	switch f := a.Field; {
	case r.dataType == model.DateTime && f.IsText():
		return a.Bytes(i), nil
	case r.dataType == model.DateTime && f.HasZone():
		// Python before 3.11 reads no other form.
		return a.Time(i).AppendFormat(nil, "2006-01-02T15:04:05.000000-07:00"), nil
	case r.dataType == model.DateTime:
		return a.Time(i).AppendFormat(nil, "2006-01-02T15:04:05.000000"), nil
	case isJSONText(f):
		return a.Bytes(i), nil
	case isNumeric(f):
		n, _ := number.At(a, i)
		return numberToJSON(n)
	}
	if cost := a.Cost(i, maxJSONBytes); cost > maxJSONBytes {
		return nil, fmt.Errorf("the value is larger than %d MiB", maxJSONBytes>>20)
	}
	return table.AppendPythonJSON(nil, a, i), nil
}

const maxJSONBytes = 16 << 20

func numberToJSON(n number.Number) ([]byte, error) {
	if n.IsInexact() {
		return nil, errInexact(n)
	}
	return table.AppendPythonFloat(nil, n.Float64()), nil
}
