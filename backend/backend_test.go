package backend_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/volley-inference/volley/backend"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func TestErrorsNameTheOptionAndNoFlag(t *testing.T) {
	m, err := backend.Open(t.Context(), "../examples/penguins.json", backend.Options{Outputs: []string{"margin"}})
	testkit.WantError(t, err, "penguins.json", "Options.Outputs")
	testkit.Equal(t, "model", m, nil)
	_, err = backend.Open(t.Context(), "ftp://127.0.0.1:1/fraud", backend.Options{})
	testkit.WantError(t, err, "grpc", "angel+http")
}

func TestAServerThatIsAwayIsWorthAnotherTry(t *testing.T) {
	tokens := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens <- r.Header.Get("Authorization")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	_, err := backend.Open(t.Context(), server.URL+"/v2/models/fraud", backend.Options{Headers: []string{"Authorization: token"}})
	if !errors.Is(err, model.ErrUnavailable) {
		t.Fatalf("the error is %v", err)
	}
	testkit.Equal(t, "header", <-tokens, "token")
}
