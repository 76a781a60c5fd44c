package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// rule turns one value of a column into one value of a tensor.
type rule struct {
	dataType model.DataType
	policy   NullPolicy
	// fill is what is written for a null, and fillText how the user gave it.
	fill     []byte
	fillText string
	maskName string
	mask     *mask

	padding *padding
	// asJSON, if set, is the type of the values, which are written as JSON.
	asJSON model.DataType
	// frame is set for a column of a data frame.
	frame      *model.DataFrame
	whyNoNulls string

	// isDefault says that the user has chosen no null policy.
	isDefault bool
	standIns  *standIns

	categorical, unknownIsNull bool
	// unknownIsChosen says that this comes from the user, and not from the model.
	unknownIsChosen bool
	// categories is nil if the column holds the codes.
	categories *categories
	doubt      string
	absent     pick.Absent
}

func newRule(in *input, settings Input, feature *model.Feature) (_ *rule, err error) {
	r := &rule{
		dataType:  in.Type,
		frame:     in.frame,
		policy:    settings.Nulls,
		isDefault: settings.Nulls == "",
		maskName:  settings.Mask,
		standIns:  newStandIns(settings.Missing),
	}
	r.absent, err = absentOf(settings, in.Optional)
	if err := cmp.Or(err, r.setCategories(settings, feature)); err != nil {
		return nil, err
	}
	if err := r.choosePolicy(in); err != nil {
		return nil, err
	}
	if err := r.setFill(settings.Fill, settings.Pad != nil); err != nil || settings.Pad == nil {
		return r, err
	}
	r.padding, err = newPadding(r, settings)
	return r, err
}

func (r *rule) setCategories(settings Input, feature *model.Feature) (err error) {
	r.categories, err = newCategories(settings.Categories, feature)
	if err != nil {
		return err
	}
	if r.categories != nil && tensors.IsText(r.dataType) {
		return errors.New("categories are for a model that wants codes, and this one takes text")
	}
	r.categorical = r.categories != nil
	if feature != nil && settings.Categories == nil {
		r.categorical = r.categorical || feature.Categorical
		r.doubt = feature.Doubt
	}
	switch settings.Unknown {
	case "":
		r.unknownIsNull = feature != nil && feature.UnknownIsNull
	case UnknownMissing, UnknownReject:
		r.unknownIsNull = settings.Unknown == UnknownMissing
		r.unknownIsChosen = true
	default:
		return fmt.Errorf("%s is %q; use missing or reject", setting.Unknown, settings.Unknown)
	}
	return nil
}

func (r *rule) choosePolicy(in *input) error {
	switch {
	case r.policy == NullsOmit && !in.Sparse,
		r.policy == NullsNone && in.frame == nil,
		r.policy == NullsNaN && in.Sparse,
		r.policy == NullsMask && in.Sparse:
		return fmt.Errorf("the null policy %s does not suit this model: none is for data frames, "+
			"and a sparse input takes omit, reject or fill", r.policy)
	case in.frame != nil || in.Type == model.JSON:
		return r.chooseFramePolicy(in)
	case r.policy != "":
	case in.Sparse:
		r.policy = NullsOmit
	case number.IsFloatType(in.Type):
		r.policy = NullsNaN
	default:
		r.policy = NullsReject
	}
	return nil
}

func (r *rule) setFill(fill any, isPadded bool) error {
	masksOnlyPadding := isPadded && r.policy == NullsReject
	if (r.policy == NullsMask) != (r.maskName != "") && !masksOnlyPadding {
		return fmt.Errorf("the policy mask and the setting mask go together: under %s, write {nulls: mask, "+
			"fill: VALUE, mask: TENSOR}", setting.Inputs)
	}
	r.fill = make([]byte, r.dataType.Size())
	switch r.policy {
	case NullsNaN, NullsNone, NullsOmit, NullsReject:
		if fill != nil {
			return fmt.Errorf("a fill value has no use under the null policy %s; drop one of them", r.policy)
		}
		sendsNaN := r.policy == NullsNaN || r.policy == NullsNone
		if r.asJSON != 0 {
			r.fill = map[NullPolicy][]byte{NullsNaN: jsonNaN, NullsNone: []byte("null")}[r.policy]
		} else if sendsNaN && !number.Float(math.NaN()).Store(r.dataType, r.fill) {
			return fmt.Errorf("%s has no NaN; use the null policy reject, fill or mask", r.dataType)
		}
	case NullsFill, NullsMask:
		if fill == nil {
			return fmt.Errorf("the null policy %s needs a value: give %s, or fill: in the config",
				r.policy, setting.Fill)
		}
		var err error
		r.fillText = fmt.Sprint(fill)
		r.fill, err = r.encodeSetting(fill)
		if err != nil {
			return fmt.Errorf("fill: %w", err)
		}
	default:
		return fmt.Errorf("%q is not a null policy; use nan, none, omit, reject, fill or mask", r.policy)
	}
	return nil
}

const castToNumber = "cast it to a number"

// refusal says what to do about a column whose values cannot feed the rule, or "".
func (r *rule) refusal(f *table.Field) string {
	values := f.Decoded()
	isNumber := isNumeric(values) || values.Kind == table.Bool
	switch {
	case values.Kind == table.Null:
		return ""
	case r.asJSON != 0 || r.dataType == model.DateTime:
		return r.frameRefusal(values)
	case tensors.IsText(r.dataType):
		if values.IsText() || values.IsBinary() && r.dataType == model.Bytes {
			return ""
		}
		return "cast it to a string"
	case r.categories != nil:
		if values.IsText() || isNumber {
			return ""
		}
		return "send its categories as text or integers"
	case r.doubt != "" && values.IsText():
		return r.doubt
	case r.categorical && (values.IsText() || f.Kind == table.Dictionary):
		return noCategories()
	case !isNumber:
		return castToNumber
	}
	return ""
}

func isNumeric(f *table.Field) bool {
	return f.Kind == table.Int || f.Kind == table.Float || f.Kind == table.Decimal
}

// storeValue writes a value that is not null.
func (r *rule) storeValue(a *table.Array, i int, dst []byte) error {
	value, isNumber := number.At(a, i)
	if !isNumber || r.categories != nil && !value.IsNaN() {
		return r.storeCategory(a, i, dst)
	}
	return r.storeNumber(value, dst)
}

func (r *rule) storeNumber(value number.Number, dst []byte) error {
	if r.categorical && !value.IsNaN() {
		whole, isWhole := value.Whole()
		if !isWhole {
			return fmt.Errorf("%s is no category; send a null for a missing one", value)
		}
		if whole.Negative {
			return errUnknown
		}
	}
	if r.frame != nil && number.IsFloatType(r.dataType) && value.IsInexact() {
		return errInexact(value)
	}
	if !value.Store(r.dataType, dst) {
		return fmt.Errorf("%s does not fit the model's %s", value, r.dataType)
	}
	return nil
}

func (r *rule) describeNulls() string {
	switch r.policy {
	case NullsFill:
		return "fill " + strconv.Quote(r.fillText)
	case NullsMask:
		return fmt.Sprintf("fill %q, mask %q", r.fillText, r.maskName)
	default:
		return string(r.policy)
	}
}

func (r *rule) describeValues() string {
	switch {
	case r.categories != nil:
		return "one of " + errtext.List(r.categories.names)
	case r.categorical:
		return "category codes"
	case r.asJSON != 0:
		return r.asJSON.String()
	case r.padding != nil:
		return r.dataType.String() + ", padded"
	default:
		return r.dataType.String()
	}
}
