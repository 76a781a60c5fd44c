package python

import (
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestAFunctionIsNamedAfterItsLastColon(t *testing.T) {
	source, err := ParseFunction("python:scoring.rules:score")
	testkit.Must(t, err)
	testkit.Equal(t, "source", []string{source.Path, source.Name}, []string{"scoring.rules", "score"})
	_, err = ParseFunction("python:rules.py")
	testkit.WantError(t, err, "NAME")
}

func TestAPickleMayBeCompressed(t *testing.T) {
	testkit.Equal(t, "kinds", []Kind{KindOf("m.joblib"), KindOf("m.pkl.gz"), KindOf("m.json")}, []Kind{Pickle, Pickle, ""})
}
