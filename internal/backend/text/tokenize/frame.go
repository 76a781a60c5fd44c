package tokenize

import (
	"slices"

	"github.com/tidwall/gjson"
)

// frame has the special tokens that go around the texts.
type frame []framePart

// framePart is special tokens, or else the place of one of the texts.
type framePart struct {
	specials []int64
	text     int
	typeID   int64
}

func (f frame) around(texts ...[]int64) (e Encoding) {
	for _, part := range f {
		ids := part.specials
		if ids == nil {
			ids = texts[part.text]
		}
		e.IDs = append(e.IDs, ids...)
		e.Types = append(e.Types, slices.Repeat([]int64{part.typeID}, len(ids))...)
	}
	return e
}

func readFrames(processor gjson.Result) (single, pair frame, err error) {
	cls, sep := []int64{processor.Get("cls.1").Int()}, []int64{processor.Get("sep.1").Int()}
	single = frame{{specials: cls}, {text: 0}, {specials: sep}}
	switch kind := processor.Get("type").Str; kind {
	case "", "ByteLevel":
		return frame{{text: 0}}, frame{{text: 0}, {text: 1, typeID: 1}}, nil
	case "BertProcessing":
		return single, slices.Concat(single, frame{{text: 1, typeID: 1}, {specials: sep, typeID: 1}}), nil
	case "RobertaProcessing":
		return single, slices.Concat(single, frame{{specials: sep}, {text: 1}, {specials: sep}}), nil
	case "TemplateProcessing":
		return readTemplate(processor, "single", 1), readTemplate(processor, "pair", 2), nil
	default:
		return nil, nil, unsupported("post_processor", kind)
	}
}

func readTemplate(processor gjson.Result, name string, texts int) (f frame) {
	for _, piece := range processor.Get(name).Array() {
		part := framePart{typeID: piece.Get("*.type_id").Int()}
		switch {
		case piece.Get("Sequence.id").Str == "B":
			part.text = texts - 1
		case piece.Get("SpecialToken").Exists():
			part.specials = []int64{}
			special := processor.Get("special_tokens").Map()[piece.Get("SpecialToken.id").Str]
			for _, id := range special.Get("ids").Array() {
				part.specials = append(part.specials, id.Int())
			}
		}
		f = append(f, part)
	}
	return f
}
