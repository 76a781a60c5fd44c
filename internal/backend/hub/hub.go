// Package hub downloads a model from the Hugging Face Hub, into the cache that its Python library uses.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/volley-inference/volley/model"
)

// Prefix starts the name of such a model.
const Prefix = "hf:"

var (
	reference  = regexp.MustCompile(`^hf:((?:\w[\w.-]*/)?\w[\w.-]*)(?:@(\w[\w./-]*))?$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// Snapshot is the files of one commit.
type Snapshot struct {
	Name, Commit, Folder string
	// MayLackFiles says that another program has filled the cache, and that the hub was not asked.
	MayLackFiles bool
}

// Chooser picks the files to download from all of a repository, or says why it will not do. It is asked
// again once those are in the folder, as they may name others.
type Chooser func(names []string, folder string) ([]string, error)

// repository is one model, on the hub and in the cache.
type repository struct {
	id, revision string
	folder       string
	environment
	log *slog.Logger
}

// Download takes hf:ORG/NAME[@REVISION]. It makes do with the cache if the hub is away, or refuses.
func Download(ctx context.Context, ref string, choose Chooser, log *slog.Logger) (Snapshot, error) {
	match := reference.FindStringSubmatch(ref)
	if match == nil || strings.Contains(ref, "..") {
		return Snapshot{}, errors.New("write hf:ORG/NAME, or hf:ORG/NAME@REVISION")
	}
	r := &repository{id: match[1], revision: cmp.Or(match[2], "main"), environment: readEnvironment(), log: log}
	r.folder = filepath.Join(r.cache, "models--"+strings.ReplaceAll(r.id, "/", "--"))
	if r.isOffline {
		return r.cached(choose, errors.New("HF_HUB_OFFLINE is set"))
	}
	snapshot, err := r.update(ctx, choose)
	if errors.Is(err, model.ErrUnavailable) || errors.Is(err, errRefused) {
		return r.cached(choose, err)
	}
	return snapshot, err
}

func (r *repository) update(ctx context.Context, choose Chooser) (Snapshot, error) {
	commit, names, err := r.list(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	for range 2 {
		chosen, err := choose(names, r.snapshot(commit).Folder)
		if err != nil {
			return Snapshot{}, err
		}
		for _, name := range chosen {
			if err := r.fetch(ctx, commit, name); err != nil {
				return Snapshot{}, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	// A cache that cannot be written only has to do without.
	_ = os.WriteFile(r.wholeMark(commit), nil, 0o666)
	return r.snapshot(commit), r.noteRevision(commit)
}

func (r *repository) snapshot(commit string) Snapshot {
	return Snapshot{Name: path.Base(r.id), Commit: commit, Folder: filepath.Join(r.folder, "snapshots", commit)}
}

// wholeMark says that a snapshot has all that its model needs. Python may have fetched only some files.
func (r *repository) wholeMark(commit string) string {
	return filepath.Join(r.folder, ".volley-"+commit)
}

func (r *repository) revisionFile() string { return filepath.Join(r.folder, "refs", r.revision) }

func (r *repository) noted() string {
	if commitHash.MatchString(r.revision) {
		return r.revision
	}
	commit, _ := os.ReadFile(r.revisionFile())
	return strings.TrimSpace(string(commit))
}

// noteRevision leaves a cache alone that is up to date, as it may be read-only.
func (r *repository) noteRevision(commit string) error {
	if r.noted() == commit {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(r.revisionFile()), 0o777); err != nil {
		return err
	}
	return os.WriteFile(r.revisionFile(), []byte(commit), 0o666)
}

func (r *repository) cached(choose Chooser, why error) (Snapshot, error) {
	s := r.snapshot(r.noted())
	top, _ := fs.Glob(os.DirFS(s.Folder), "*")
	below, _ := fs.Glob(os.DirFS(s.Folder), "*/*")
	_, lacking := choose(append(top, below...), s.Folder)
	_, unmarked := os.Stat(r.wholeMark(s.Commit))
	switch {
	case lacking != nil, !commitHash.MatchString(s.Commit), unmarked != nil && !r.isOffline:
		return s, fmt.Errorf("it is not whole in %s, and cannot be downloaded: %w", r.cache, why)
	case unmarked != nil:
		s.MayLackFiles = true
	case !r.isOffline:
		r.log.Warn("the hub does not give it, so the cache's copy of the model is used", "error", why)
	}
	return s, nil
}

func (r *repository) list(ctx context.Context) (commit string, names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.listTimeout)
	defer cancel()
	response, err := r.ask(ctx, http.MethodGet, "/api/models/"+r.id+"/revision/"+url.PathEscape(r.revision))
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var info struct {
		Commit string `json:"sha"`
		Files  []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	if err := json.NewDecoder(response.Body).Decode(&info); err != nil || !commitHash.MatchString(info.Commit) {
		return "", nil, fmt.Errorf("%w: the hub's reply names no commit", model.ErrUnavailable)
	}
	for _, file := range info.Files {
		if filepath.IsLocal(file.Name) {
			names = append(names, file.Name)
		}
	}
	return info.Commit, names, nil
}
