package angelserving

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/testkit"
)

var record = flag.String("record", "", "call real servers, as in lr=HOST:PORT,fm=..., and write their answers to testdata")

// exchange is a request of ours, and what Angel Serving 0.1.0 answered.
type exchange struct {
	Path, Request, Reply string
	Status               int
}

// serve returns the address of a server that repeats this test's recording.
func serve(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("testdata", t.Name()+".json")
	var exchanges []exchange
	answer := func(e exchange) exchange {
		if len(exchanges) == 0 || exchanges[0].Path != e.Path || exchanges[0].Request != e.Request {
			t.Errorf("the recording does not go on with %v; record it anew", e)
			return exchange{Status: http.StatusTeapot}
		}
		e, exchanges = exchanges[0], exchanges[1:]
		return e
	}
	if *record == "" {
		testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, path), &exchanges))
	} else {
		answer = func(e exchange) exchange {
			exchanges = append(exchanges, forward(t, name, e))
			return exchanges[len(exchanges)-1]
		}
		t.Cleanup(func() {
			data, _ := json.MarshalIndent(exchanges, "", " ")
			testkit.Must(t, os.WriteFile(path, append(data, '\n'), 0o600))
		})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		own, proof := cutProof(string(body))
		e := answer(exchange{Path: r.URL.Path, Request: own})
		if proof != nil && strings.HasSuffix(e.Reply, "]}") {
			e.Reply = strings.TrimSuffix(e.Reply, "]}") + "," + sums(proof) + "]}"
		}
		w.WriteHeader(e.Status)
		_, _ = io.WriteString(w, e.Reply)
	}))
	t.Cleanup(server.Close)
	return "angel+" + server.URL + "/v1/models/" + name
}

func forward(t *testing.T, name string, e exchange) exchange {
	_, host, _ := strings.Cut(","+*record, ","+name+"=")
	host, _, _ = strings.Cut(host, ",")
	client, _ := remote.NewClient(remote.Options{}, false)
	reply, err := client.Do(t.Context(), "http://"+host+e.Path, http.Header{"Content-Type": {"application/json"}}, bytes.TrimSpace([]byte(e.Request)))
	if err != nil {
		t.Error(err)
	}
	e.Status, e.Reply = reply.Status, string(reply.Body)
	return e
}

// cutProof takes off the rows that differ from call to call, and so cannot be recorded.
func cutProof(request string) (own string, proof []gjson.Result) {
	instances := gjson.Get(request, "instances").Array()
	if len(instances) <= proofRows {
		return request, nil
	}
	proof = instances[len(instances)-proofRows:]
	var rows []string
	for _, instance := range instances[:len(instances)-proofRows] {
		rows = append(rows, instance.Raw)
	}
	return `{"instances":[` + strings.Join(rows, ",") + "]}", proof
}

// sums are the predictions of a model whose weights are all 1.
func sums(instances []gjson.Result) string {
	var predictions []string
	for i, instance := range instances {
		if instance.IsObject() {
			instance = instance.Get("sparseValues")
		}
		sum := 0.0
		for _, value := range instance.Array() {
			sum += value.Float()
		}
		predictions = append(predictions, fmt.Sprintf(`{"sid":"%d","pred":"%v","proba":"0.5","predLabel":"1.0"}`, i, sum))
	}
	return strings.Join(predictions, ",")
}
