package arrowcodec

import (
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/model"
)

// bindOnlyText feeds a text model from the one text column, or reports why not.
func (b *binder) bindOnlyText(in *input) {
	isOther := func(c *column) bool { return c.consumed || !b.mayHoldText(c) }
	texts := slices.DeleteFunc(b.columns.own(), isOther)
	switch {
	case b.needsAFeature:
		// If the text's key were absent from a message, an id would be taken for it.
		b.report(fmt.Errorf("the row has no key %q; name the key of the text with %s", in.Name, setting.Features))
	case len(texts) == 0 && b.textColumn != "":
		b.report(fmt.Errorf("column %s is missing, which holds the text in another file or message",
			errtext.Quote(b.textColumn)))
	case len(texts) == 0:
		b.isProvisional = true
		b.report(fmt.Errorf("the model takes a text, and none of the columns is one (%s); name it with %s",
			errtext.List(b.columns.unused()), setting.Features))
	case len(texts) > 1:
		b.isProvisional = true
		b.report(fmt.Errorf("the model takes one text, and there are several (%s); name it with %s",
			errtext.List(namesOf(texts)), setting.Features))
	default:
		texts[0].consumed = true
		sources := []*source{newSource(in, in.whole, texts[0])}
		b.problems = append(b.problems, arrange(in, sources)...)
		b.sources = append(b.sources, sources...)
		b.note("column %s feeds the model, as it is the only text", errtext.Quote(texts[0].name))
	}
}

// mayHoldText also holds for cells that are all empty.
func (b *binder) mayHoldText(c *column) bool {
	if b.textColumn != "" {
		return c.name == b.textColumn
	}
	if guessed, isGuess := guessType(c, b.sample); isGuess {
		return guessed == model.Text || !hasValue(c, b.sample)
	}
	return c.field.Decoded().IsText()
}
