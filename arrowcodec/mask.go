package arrowcodec

import (
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table/number"
)

// mask is an input that tells the model which values of another were present.
type mask struct {
	input           *input
	present, absent []byte
}

func isMask(name string, config Config) bool {
	for _, settings := range config.Inputs {
		if settings.Mask == name && name != "" {
			return true
		}
	}
	return false
}

// linkMask gives all of in's rules the one mask that any of them names, so that
// every position of the mask is written. It records the mask's owner in owners.
func (in *input) linkMask(inputs []*input, owners map[*input]*input) error {
	name := ""
	for _, s := range in.slots {
		if s.rule.maskName != "" && name != "" && s.rule.maskName != name {
			return fmt.Errorf("input %q has two masks, %q and %q; it can have one", in.Name, name, s.rule.maskName)
		} else if s.rule.maskName != "" {
			name = s.rule.maskName
		}
	}
	if name == "" {
		return nil
	}
	target, err := findMask(inputs, name)
	switch {
	case err != nil:
		return err
	case target.width != in.width || in.variable && !slices.Equal(target.Shape, in.Shape) || target.Type.Size() == 0:
		return fmt.Errorf("mask %q is %s %v, but needs a boolean or number for each value of %q, which is %v",
			name, target.Type, target.Shape, in.Name, in.Shape)
	case owners[target] != nil:
		return fmt.Errorf("mask %q is given for both %q and %q; it can serve one", name, owners[target].Name, in.Name)
	}
	owners[target] = in

	m := &mask{input: target, present: make([]byte, target.Type.Size()), absent: make([]byte, target.Type.Size())}
	number.Int(1).Store(target.Type, m.present)
	for _, s := range in.slots {
		s.rule.mask = m
	}
	if in.whole != nil {
		in.whole.rule.mask = m
	}
	return nil
}

func findMask(inputs []*input, name string) (*input, error) {
	names := make([]string, len(inputs))
	for i, in := range inputs {
		names[i] = in.Name
	}
	if i := slices.Index(names, name); i >= 0 {
		return inputs[i], nil
	}
	return nil, fmt.Errorf("mask: the model has no input %q; it has %s", name, errtext.List(names))
}

func checkMasksAreFed(inputs []*input, owners map[*input]*input) error {
	for _, in := range inputs {
		if len(in.slots) == 0 && owners[in] == nil && in.constant == nil {
			return fmt.Errorf("input %q is named as a mask, but masks no input that columns feed", in.Name)
		}
	}
	return nil
}
