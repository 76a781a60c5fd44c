package arrowcodec

import (
	"errors"
	"fmt"
	"slices"
)

// constant is the one value of an input that no column feeds.
type constant struct {
	text    string
	encoded []byte
}

func resolveConstants(inputs []*input, config Config) error {
	fed := len(inputs)
	for name, settings := range config.Inputs {
		if settings.Constant == nil {
			continue
		}
		at := slices.IndexFunc(inputs, func(in *input) bool { return in.Name == name })
		if at < 0 {
			return fmt.Errorf("%q has a constant, which is for a whole input of the model, not for a feature", name)
		}
		if err := inputs[at].setConstant(settings, isMask(name, config)); err != nil {
			return fmt.Errorf("input %q: constant: %w", name, err)
		}
		fed--
	}
	if fed == 0 {
		return errors.New("every input has a constant; one must be fed by a column")
	}
	return nil
}

// setConstant gives a size that may vary the length 1.
func (in *input) setConstant(settings Input, isMask bool) error {
	switch {
	case in.Sparse:
		return errors.New("the model takes none")
	case isMask || len(settings.Columns) > 0:
		return errors.New("it cannot have columns or be a mask too")
	}
	shape := slices.Clone(in.Shape)
	for axis, size := range shape {
		shape[axis] = max(size, 1)
	}
	in.setShape(shape)
	in.Optional = false

	r, err := newRule(in, Input{Nulls: NullsReject}, nil)
	if err != nil {
		return err
	}
	in.constant = &constant{text: fmt.Sprint(settings.Constant)}
	in.constant.encoded, err = r.encodeSetting(settings.Constant)
	return err
}

func (c *constant) fill(t *encoded) {
	for i := range t.texts {
		t.texts[i] = c.encoded
	}
	for at := 0; at < len(t.data); at += t.size {
		copy(t.data[at:], c.encoded)
	}
}
