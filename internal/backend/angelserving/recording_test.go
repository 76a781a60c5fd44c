package angelserving

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
		e := answer(exchange{Path: r.URL.Path, Request: string(body)})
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
