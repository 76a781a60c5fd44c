package added

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// rounding is how far a probability may lie outside 0 to 1.
const rounding = 1e-5

// classified is the classes of one reply.
type classified struct {
	*classifier
	// chosen has the class of each row, and scores each class's value for each row.
	chosen   []int
	scores   [][]float64
	failures []model.Failure
}

func (c *classifier) read(outputs []model.Tensor, rows int) (classified, error) {
	t, err := c.pick(outputs)
	if err != nil {
		return classified{}, fmt.Errorf("%w: %w", model.ErrMisconfigured, err)
	}
	column, err := tensors.ToCheckedArray(t, rows)
	if err != nil {
		return classified{}, fmt.Errorf("output %q of the model's reply %w", t.Name, err)
	}
	r := classified{classifier: c, chosen: make([]int, rows)}
	if c.isLabel {
		r.readLabels(column)
		return r, nil
	}
	if err := r.readScores(t.Name, column); err != nil {
		return classified{}, fmt.Errorf("%w: %w", model.ErrMisconfigured, err)
	}
	if at := slices.IndexFunc(outputs, func(t model.Tensor) bool { return t.Name == c.label }); at >= 0 {
		labels, err := tensors.ToCheckedArray(outputs[at], rows)
		if err != nil {
			return classified{}, fmt.Errorf("output %q of the model's reply %w", c.label, err)
		}
		r.readLabels(labels)
	}
	return r, nil
}

func (c *classifier) pick(outputs []model.Tensor) (model.Tensor, error) {
	name := c.output
	if name == "" {
		var specs []model.TensorSpec
		for _, t := range outputs {
			specs = append(specs, model.TensorSpec{Name: t.Name, Type: t.Type})
		}
		found, err := probabilitiesAmong(specs)
		if err != nil {
			return model.Tensor{}, err
		}
		name = found.Name
	}
	at := slices.IndexFunc(outputs, func(t model.Tensor) bool { return t.Name == name })
	if at < 0 {
		return model.Tensor{}, fmt.Errorf("%s needs output %q, which the model's reply lacks", setting.Add, name)
	}
	return outputs[at], nil
}

func (r *classified) fail(row int, format string, args ...any) {
	r.failures = append(r.failures, model.Failure{Row: row, Reason: fmt.Sprintf(format, args...)})
}

func (r *classified) readLabels(column *table.Array) {
	indexOf := map[string]int{}
	for i := range r.count {
		name := nameAt(r.own, i)
		if value, isNumber := number.Parse([]byte(name)); isNumber && !column.Field.IsText() {
			name = value.Canonical().String()
		}
		indexOf[name] = i
	}
	for row := range r.chosen {
		label := string(table.AppendText(nil, column, row))
		if value, isNumber := number.At(column, row); isNumber {
			label = value.Canonical().String()
		}
		index, isKnown := indexOf[label]
		if !isKnown || !column.Marked(row) {
			r.fail(row, "the model gives %q, which is none of its classes", label)
		}
		r.chosen[row] = index
	}
}

func (r *classified) readScores(name string, column *table.Array) error {
	var values []float64
	r.makeScores(r.count)
	for row := range r.chosen {
		values = number.AppendFloats(values[:0], column, row)
		if areLogits := r.areLogits || name == LogitsOutput; areLogits && len(values) == 1 {
			values[0] = 1 / (1 + math.Exp(-values[0]))
		} else if areLogits && len(values) > 1 {
			softmax(values)
		}
		isOne := len(values) == 1
		if isOne {
			values = append(values[:0], 1-values[0], values[0])
		}
		if len(values) == 0 || slices.ContainsFunc(values, math.IsNaN) {
			r.fail(row, "output %q has no number, so the row has no class", name)
			continue
		}
		if err := r.checkCount(len(values)); err != nil {
			return err
		}
		if len(r.scores) == 0 {
			r.makeScores(len(values))
		}
		areProbabilities := slices.Min(values) >= -rounding && slices.Max(values) <= 1+rounding
		if len(values) != len(r.scores) || !areProbabilities && (isOne || r.needsProbabilities) {
			r.fail(row, "%s needs probabilities, and output %q is %.80s",
				setting.Add, name, table.AppendText(nil, column, row))
			continue
		}
		for class, value := range values {
			r.scores[class][row] = value
		}
		r.chosen[row] = r.choose(values, areProbabilities, column.Field.Decoded())
	}
	return nil
}

func (r *classified) makeScores(classes int) {
	for range classes {
		r.scores = append(r.scores, make([]float64, len(r.chosen)))
	}
}

func (r *classified) choose(values []float64, areProbabilities bool, f *table.Field) int {
	if len(values) != 2 || !areProbabilities {
		return slices.Index(values, slices.Max(values))
	}
	threshold := cmp.Or(r.threshold, 0.5)
	for f.IsList() {
		f = f.Children[0]
	}
	if f.Width == 4 {
		// A score that prints as the threshold is at the threshold.
		threshold = float64(float32(threshold))
	}
	if values[1] >= threshold {
		return 1
	}
	return 0
}

func (r classified) class() model.Tensor {
	names := make([]string, len(r.chosen))
	for row, index := range r.chosen {
		names[row] = nameAt(r.shown, index)
	}
	if r.classType == model.Text {
		return model.NewTextTensor(classColumn, names)
	}
	t := model.Tensor{Name: classColumn, Type: r.classType, Shape: []int{len(names)}}
	for _, name := range names {
		value, _ := number.Parse([]byte(name))
		t.Data, _ = value.Append(t.Data, t.Type)
	}
	return t
}

func (r classified) probabilities() (outputs []model.Tensor) {
	for i, values := range r.scores {
		outputs = append(outputs, model.NewTensor(probabilityPrefix+nameAt(r.shown, i), values))
	}
	return outputs
}

var topField = table.NewField("top_classes", table.List, table.NewField("item", table.Struct,
	table.NewField("class", table.Utf8), table.NewNumber("score", table.Float, 8)))

// best lists so many classes for each row. Of equal ones, the earlier comes first.
func (r classified) best(count int) model.Tensor {
	var lists table.Array
	lists.Reset(topField)
	item := &lists.Children[0]
	order := make([]int, len(r.scores))
	for row := range r.chosen {
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(a, b int) int {
			return cmp.Or(cmp.Compare(r.scores[b][row], r.scores[a][row]), a-b)
		})
		for _, class := range order[:min(count, len(order))] {
			item.Children[0].AppendBytes([]byte(nameAt(r.shown, class)))
			item.Children[1].AppendWord(math.Float64bits(r.scores[class][row]))
			item.EndStruct()
		}
		lists.EndList()
	}
	return tensors.AsArrow(topField.Name, lists)
}

func softmax(values []float64) {
	largest := slices.Max(values)
	var sum float64
	for i := range values {
		values[i] = math.Exp(values[i] - largest)
		sum += values[i]
	}
	for i := range values {
		values[i] /= sum
	}
}
