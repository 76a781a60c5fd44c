package laxjson

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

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

func TestAWalkMeetsEveryValue(t *testing.T) {
	const text = `[NaN,1,Infinity,-Infinity,{"a":NaN,"b":"NaN"},2]`
	list, valid := Parse([]byte(text))
	var got []string
	list.ForEach(func(_, item gjson.Result) bool {
		got = append(got, fmt.Sprint(Raw(item), "=", Float(item)))
		return true
	})
	testkit.Equal(t, "values", got, []string{"NaN=NaN", "1=1", "Infinity=+Inf", "-Infinity=-Inf", `{"a":NaN,"b":"NaN"}=0`, "2=2"})
	testkit.Equal(t, "whole", []any{Raw(list), valid}, []any{text, true})
}
