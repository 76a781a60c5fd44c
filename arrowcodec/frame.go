package arrowcodec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/model"
)

var jsonNaN = []byte("NaN")

// chooseFramePolicy turns text and booleans into JSON where they may be null, as
// nothing else carries a None to pandas.
func (r *rule) chooseFramePolicy(in *input) error {
	frame := cmp.Or(in.frame, &model.DataFrame{})
	const orFill = "; a fill value, set with --fill or under inputs: in the config, can stand in for it"
	switch t := in.Type; {
	case isFloat(t):
	case t != model.Text && t != model.Bool && t != model.JSON:
		r.whyNoNulls = fmt.Sprintf("a data frame's %s column cannot be sent one%s", t, orFill)
	case frame.NoJSON != "":
		r.whyNoNulls = frame.NoJSON + orFill
	}
	switch wantsNull := r.policy == NullsNone || r.policy == NullsNaN; {
	case r.whyNoNulls != "" && (r.policy == "" || wantsNull):
		r.policy = NullsReject
	case r.policy == "":
		r.policy = NullsNone
	}
	if in.Type == model.JSON || !isFloat(in.Type) && (r.policy == NullsNone || r.policy == NullsNaN) {
		r.asJSON, r.dataType, in.Type = in.Type, model.JSON, model.JSON
	}
	if r.asJSON != 0 && frame.NoJSON != "" {
		return errors.New("its column is nested, or of no known type, and " + frame.NoJSON)
	}
	return nil
}

func (r *rule) frameRefusal(f *arrowipc.Field) string {
	switch {
	case r.dataType == model.DateTime && f.Kind != arrowipc.Date && f.Kind != arrowipc.Timestamp && !f.IsText():
		return "cast it to a timestamp"
	case r.asJSON == model.Text && !f.IsText():
		return "cast it to a string"
	case r.asJSON == model.Bool && f.Kind != arrowipc.Bool:
		return "cast it to a boolean"
	case r.asJSON == model.JSON && (f.IsBinary() || f.Kind == arrowipc.Date || f.Kind == arrowipc.Timestamp):
		return "say what it is with type: under inputs: in the config"
	}
	return ""
}

func errInexact(n number) error {
	return fmt.Errorf("%s is above 2^53, and would be rounded as the float that carries a missing value; set nulls: reject for the column, to send integers", n)
}

// frameValue writes a value that is not null as JSON or as a time.
func (s *source) frameValue(a *arrowipc.Array, i int) ([]byte, error) {
	switch f := a.Field; {
	case s.rule.dataType == model.DateTime && f.IsText():
		return a.Bytes(i), nil
	case s.rule.dataType == model.DateTime && f.HasZone():
		// Python before 3.11 reads no other form.
		return a.Time(i).AppendFormat(nil, "2006-01-02T15:04:05.000000-07:00"), nil
	case s.rule.dataType == model.DateTime:
		return a.Time(i).AppendFormat(nil, "2006-01-02T15:04:05.000000"), nil
	case s.cells:
		return s.rule.cellToJSON(a.Bytes(i), s.decimal)
	case isNumeric(f):
		n, _ := numberAt(a, i)
		return numberToJSON(n)
	}
	if cost := a.Cost(i, maxJSONBytes); cost > maxJSONBytes {
		return nil, fmt.Errorf("the value is larger than %d MiB", maxJSONBytes>>20)
	}
	return arrowipc.AppendPythonJSON(nil, a, i), nil
}

const maxJSONBytes = 16 << 20

func numberToJSON(n number) ([]byte, error) {
	if n.isInexact() {
		return nil, errInexact(n)
	}
	return arrowipc.AppendPythonFloat(nil, toFloat[float64](n)), nil
}

func (r *rule) cellToJSON(cell []byte, decimal string) ([]byte, error) {
	trimmed, kind := bytes.TrimSpace(cell), r.asJSON
	if kind == model.JSON {
		kind = typeOfCell(trimmed)
	}
	switch kind {
	case model.Text:
		return arrowipc.AppendJSONString(nil, cell), nil
	case model.JSON:
		if laxjson.Valid(trimmed) {
			return trimmed, nil
		}
	case model.Bool:
		if value, err := strconv.ParseBool(string(trimmed)); err == nil {
			return strconv.AppendBool(nil, value), nil
		}
	default:
		plain, err := cells.Number(trimmed, decimal)
		if err != nil {
			return nil, fmt.Errorf("%s %w", errtext.Quote(cell), err)
		}
		if n, ok := parseNumber(plain); ok {
			return numberToJSON(n)
		}
	}
	return nil, fmt.Errorf("%s is not %s", errtext.Quote(cell), kind)
}
