package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

// startHub serves one file as the hub serves a large one: by a redirect to another host.
func startHub(t *testing.T, content *string) (hub *httptest.Server, downloads *atomic.Int32) {
	downloads = new(atomic.Int32)
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		_, _ = io.WriteString(w, *content+r.Header.Get("Authorization"))
	}))
	hub = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/api/models/org/name/revision/main":
			_, _ = fmt.Fprintf(w, `{"sha":%q,"siblings":[{"rfilename":"onnx/a"},{"rfilename":"../out"}]}`, commit)
		case r.URL.Path == "/org/name/resolve/"+commit+"/onnx/a":
			// A mirror names the hash only for a HEAD.
			if r.Method == http.MethodHead {
				w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte("weights"))))
			}
			http.Redirect(w, r, store.URL, http.StatusFound)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(store.Close)
	t.Cleanup(hub.Close)
	for _, name := range []string{"HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"} {
		t.Setenv(name, "")
	}
	t.Setenv("HF_ENDPOINT", hub.URL)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_TOKEN", "secret")
	return hub, downloads
}

func download(t *testing.T, ref string) (Snapshot, error) {
	all := func(names []string, _ string) ([]string, error) { return names, nil }
	return Download(t.Context(), ref, all, slog.New(slog.DiscardHandler))
}

func TestAModelIsDownloadedOnceAndThenOutlastsTheHub(t *testing.T) {
	hub, downloads := startHub(t, new("weights"))
	for round := range 3 {
		if round == 2 {
			hub.Close()
		}
		s, err := download(t, "hf:org/name")
		testkit.Must(t, err)
		testkit.Equal(t, "folder", s.Folder, filepath.Join(os.Getenv("HF_HOME"), "hub/models--org--name/snapshots", commit))
		testkit.Equal(t, "content", string(testkit.ReadFile(t, filepath.Join(s.Folder, "onnx/a"))), "weights")
	}
	testkit.Equal(t, "downloads", downloads.Load(), 1)
	_, err := download(t, "hf:org/other")
	testkit.Equal(t, "it may be tried again", errors.Is(err, model.ErrUnavailable), true)
}

func TestWhatCannotBeDownloadedIsNamed(t *testing.T) {
	startHub(t, new("damaged"))
	for ref, want := range map[string]string{"hf:org/name": "checksum", "hf:org/typo": "404", "hf:../up": "hf:ORG/NAME"} {
		_, err := download(t, ref)
		testkit.WantError(t, err, want)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err := download(t, "hf:org/name")
	testkit.WantError(t, err, "HF_HUB_OFFLINE")
}

func TestACachedModelOutlastsItsKey(t *testing.T) {
	startHub(t, new("weights"))
	for _, token := range []string{"secret", "revoked"} {
		t.Setenv("HF_TOKEN", token)
		_, err := download(t, "hf:org/name")
		testkit.Must(t, err)
	}
}

func TestAFullDiskIsNoOutage(t *testing.T) {
	full := &fs.PathError{Op: "write", Err: syscall.ENOSPC}
	for cause, isOutage := range map[error]bool{full: false, io.ErrUnexpectedEOF: true} {
		err := store(iotest.ErrReader(cause), filepath.Join(t.TempDir(), "blob"))
		testkit.Equal(t, err.Error(), errors.Is(err, model.ErrUnavailable), isOutage)
	}
}
