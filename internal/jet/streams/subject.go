package streams

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	maxNameLength    = 100
	maxSubjectLength = 200
)

var notInName = regexp.MustCompile(`[^\pL\pN_-]+`)

// Name makes any text fit to be a pipeline's name.
func Name(text string) string {
	name := notInName.ReplaceAllString(text, "_")
	return strings.ToValidUTF8(name[:min(len(name), maxNameLength)], "")
}

// Route is where a pipeline reads and writes. An empty Output is none.
type Route struct {
	Name, Input, Output, DeadLetter string
}

// WithDefaults fills in the subjects that follow from the name. A pipeline with
// other sinks has an output only if it asks for one.
func (r Route) WithDefaults(hasOtherSinks bool) Route {
	r.Input = cmp.Or(r.Input, wire.Subject(r.Name, "in"))
	r.DeadLetter = cmp.Or(r.DeadLetter, wire.Subject(r.Name, "dead"))
	if !hasOtherSinks {
		r.Output = cmp.Or(r.Output, wire.Subject(r.Name, "out"))
	}
	return r
}

// Check needs no server.
func (r Route) Check() error {
	if r.Name == "" || Name(r.Name) != r.Name {
		return fmt.Errorf("%s %s must be 1 to %d letters, digits, - or _",
			setting.Name, errtext.Quote(r.Name), maxNameLength)
	}
	if err := CheckSubject(setting.Input.String(), r.Input, true); err != nil {
		return err
	}
	for _, target := range r.targets() {
		if err := CheckSubject(target.setting, target.subject, false); err != nil {
			return err
		}
		if strings.Contains(target.subject, "{") {
			return fmt.Errorf("%s %q is one subject, which no column fills; "+
				"to send rows to subjects of their own, give %s",
				target.setting, target.subject, setting.Route.With("'SUBJECT when CONDITION'"))
		}
		if Overlap(r.Input, target.subject) {
			return fmt.Errorf("%s %q would feed %s %q, and be scored again without end; choose another subject",
				target.setting, target.subject, setting.Input, r.Input)
		}
	}
	if r.Output == r.DeadLetter {
		return fmt.Errorf("%s and %s are both %q; readers would take dead letters for results",
			setting.Output, setting.DeadLetter, r.Output)
	}
	return nil
}

// CheckBeside vets a further subject of the pipeline, which may be a pattern.
func (r Route) CheckBeside(what setting.Setting, subject string) error {
	if err := CheckSubject(what.String(), subject, true); err != nil {
		return err
	}
	for _, other := range append(r.targets(), target{setting.Input.String(), r.Input}) {
		if Overlap(subject, other.subject) {
			return fmt.Errorf("%s %q overlaps %s %q; choose another subject",
				what, subject, other.setting, other.subject)
		}
	}
	return nil
}

type target struct{ setting, subject string }

func (r Route) targets() []target {
	if r.Output == "" {
		return []target{{setting.DeadLetter.String(), r.DeadLetter}}
	}
	return []target{{setting.Output.String(), r.Output}, {setting.DeadLetter.String(), r.DeadLetter}}
}

// CheckSubject keeps a user's text from becoming part of the protocol.
func CheckSubject(what, subject string, wildcards bool) error {
	tokens := strings.Split(subject, ".")
	unprintable := strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	isMalformed := slices.Contains(tokens, "") || slices.Contains(tokens[:len(tokens)-1], ">")
	switch {
	case unprintable || isMalformed || len(subject) > maxSubjectLength:
		return fmt.Errorf("%s %s is not a subject; write words with dots between them and no spaces, up to %d bytes",
			what, errtext.Quote(subject), maxSubjectLength)
	case strings.HasPrefix(subject, "$") || tokens[0] == "_INBOX":
		return fmt.Errorf("%s %q is reserved by NATS; choose another subject", what, subject)
	case !wildcards && (slices.Contains(tokens, "*") || slices.Contains(tokens, ">")):
		return fmt.Errorf("%s %q has a wildcard; name one subject", what, subject)
	}
	return nil
}

// Overlap reports whether some subject matches both patterns.
func Overlap(a, b string) bool {
	as := strings.Split(a, ".")
	bs := strings.Split(b, ".")
	for i := range min(len(as), len(bs)) {
		if as[i] == ">" || bs[i] == ">" {
			return true
		}
		if as[i] != bs[i] && as[i] != "*" && bs[i] != "*" {
			return false
		}
	}
	return len(as) == len(bs)
}
