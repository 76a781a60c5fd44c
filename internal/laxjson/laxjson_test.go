package laxjson

import (
	"fmt"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestBareSpecialsAreReadAndStringsLeftAlone(t *testing.T) {
	var got struct {
		Text    string
		Numbers []Float32
	}
	testkit.Must(t, Unmarshal([]byte(`{"Text": "a \" NaN \\", "Numbers": [NaN,-Infinity,Infinity,-1E-1]}`), &got))
	if want := `{a " NaN \ [NaN -Inf +Inf -0.1]}`; fmt.Sprint(got) != want {
		t.Fatalf("got %v, want %s", got, want)
	}
}
