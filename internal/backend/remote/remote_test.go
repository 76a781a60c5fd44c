package remote

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestAnAddressMayHaveSeveralHosts(t *testing.T) {
	a, err := ParseAddress("grpc://one:8001,[::1]:8001/fraud")
	testkit.Must(t, err)
	testkit.Equal(t, "address", []any{a.Scheme, a.Hosts, a.Path}, []any{"grpc", []string{"one:8001", "[::1]:8001"}, "/fraud"})
}

func TestSecretsReachNoError(t *testing.T) {
	_, err := ParseAddress("http://me:hunter2@host:80/m")
	testkit.Equal(t, "it is refused with no password", err != nil && !strings.Contains(err.Error(), "hunter2"), true)
	header, err := Options{Headers: []string{"Authorization: Bearer sk-hunter2-abcdef"}}.Header()
	testkit.Must(t, err)
	testkit.Equal(t, "an echo has the key", strings.Contains(Scrub("bad key sk-hunter2-abcdef", header), "hunter2"), false)
}

func TestVersionsAreOrderedAsNumbers(t *testing.T) {
	testkit.Equal(t, "order", slices.SortedFunc(slices.Values([]string{"10", "9", "2"}), CompareVersions), []string{"2", "9", "10"})
}

func TestParametersAreJSONOrElseText(t *testing.T) {
	params, err := Options{Params: []string{"k=3", `name=a "b"`}}.ParseParams()
	testkit.Must(t, err)
	var got map[string]any
	testkit.Must(t, json.Unmarshal(append(OpenObject(params, "rows"), "[]}"...), &got))
	testkit.Equal(t, "request", got, map[string]any{"k": 3.0, "name": `a "b"`, "rows": []any{}})
	_, err = Options{Params: []string{"rows=1"}}.ParseParams("rows")
	testkit.WantError(t, err, "rows")
}
