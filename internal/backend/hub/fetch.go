package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/volley-inference/volley/model"
)

const (
	linkedHash    = "X-Linked-Etag"
	maxRedirects  = 10
	progressEvery = 2 * time.Second
)

// ask follows redirects, but takes the token to no other host. For a HEAD it stops at the one
// that names a large file's hash.
func (r *repository) ask(ctx context.Context, method, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.endpoint+path, nil)
	if err != nil {
		return nil, errors.New("HF_ENDPOINT is no URL")
	}
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	follow := func(next *http.Request, before []*http.Request) error {
		if next.URL.Host != request.URL.Host {
			next.Header.Del("Authorization")
		}
		if method == http.MethodHead && next.Response.Header.Get(linkedHash) != "" {
			return http.ErrUseLastResponse
		}
		if len(before) > maxRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}
	response, err := (&http.Client{CheckRedirect: follow}).Do(request)
	if err != nil {
		// The URL of a file's content is signed, and so is left out.
		return nil, fmt.Errorf("%w: the hub: %w", model.ErrUnavailable, errors.Unwrap(err))
	}
	if response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close()
		return nil, refusal(response)
	}
	return response, nil
}

func refusal(response *http.Response) error {
	if response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests {
		return fmt.Errorf("%w: the hub answers %s", model.ErrUnavailable, response.Status)
	}
	return fmt.Errorf("%w %s; check the name, and set HF_TOKEN if the model is private or gated",
		errRefused, response.Status)
}

var errRefused = errors.New("the hub answers")

func errCannotWrite(err error) error {
	return fmt.Errorf("%w; make room, or set HF_HOME to another folder that can be written", err)
}

var blobName = regexp.MustCompile(`^[0-9a-f]{32,64}$`)

func (r *repository) hashOf(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, r.listTimeout)
	defer cancel()
	response, err := r.ask(ctx, http.MethodHead, path)
	if err != nil {
		return "", err
	}
	_ = response.Body.Close()
	tag := cmp.Or(response.Header.Get(linkedHash), response.Header.Get("Etag"))
	hash := strings.Trim(strings.TrimPrefix(tag, "W/"), `"`)
	if !blobName.MatchString(hash) {
		return "", errors.New("the hub names no hash for it")
	}
	return hash, nil
}

// fetch stores a file under its hash, and links it into the snapshot, unless it is there.
func (r *repository) fetch(ctx context.Context, commit, name string) error {
	link := filepath.Join(r.snapshot(commit).Folder, name)
	if _, err := os.Stat(link); err == nil {
		return nil
	}
	path := "/" + r.id + "/resolve/" + commit + "/" + (&url.URL{Path: name}).EscapedPath()
	hash, err := r.hashOf(ctx, path)
	if err != nil {
		return err
	}
	blob := filepath.Join(r.folder, "blobs", hash)
	if err := errors.Join(os.MkdirAll(filepath.Dir(blob), 0o777), os.MkdirAll(filepath.Dir(link), 0o777)); err != nil {
		return errCannotWrite(err)
	}
	if _, err := os.Stat(blob); err != nil {
		if err := r.download(ctx, path, name, blob); err != nil {
			return err
		}
	}
	return linkTo(blob, link)
}

func (r *repository) download(ctx context.Context, path, name, blob string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(r.silenceTimeout, cancel)
	defer silence.Stop()
	response, err := r.ask(ctx, http.MethodGet, path)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	p := &progress{repository: r, name: name, size: response.ContentLength, silence: silence}
	return store(io.TeeReader(response.Body, p), blob)
}

// store gives the blob its name only once it is whole.
func store(content io.Reader, blob string) error {
	partial := fmt.Sprintf("%s.%s.incomplete", blob, rand.Text())
	file, err := os.Create(partial)
	if err != nil {
		return errCannotWrite(err)
	}
	defer func() { _ = os.Remove(partial) }()
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, sum), content)
	err = errors.Join(err, file.Sync(), file.Close())
	if _, isDisk := errors.AsType[*fs.PathError](err); isDisk {
		return errCannotWrite(err)
	} else if err != nil {
		return fmt.Errorf("%w: the download broke off: %w", model.ErrUnavailable, err)
	}
	// Small files are named by git's hash instead.
	if name := filepath.Base(blob); len(name) == 2*sha256.Size && name != hex.EncodeToString(sum.Sum(nil)) {
		return errors.New("the download does not have the checksum that the hub names")
	}
	return os.Rename(partial, blob)
}

// linkTo falls back on a hard link, as Windows allows few users a symbolic one.
func linkTo(blob, link string) error {
	relative, _ := filepath.Rel(filepath.Dir(link), blob)
	err := os.Symlink(relative, link)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return os.Link(blob, link)
	}
	return nil
}

// progress is told of each part of a download.
type progress struct {
	*repository
	name       string
	done, size int64
	silence    *time.Timer
	logged     time.Time
}

func (p *progress) Write(part []byte) (int, error) {
	p.silence.Reset(p.silenceTimeout)
	p.done += int64(len(part))
	if !p.isQuiet && time.Since(p.logged) >= progressEvery && p.size > 1<<20 {
		p.logged = time.Now()
		p.log.Info("downloading", "model", p.id, "file", p.name,
			"done", humanize.Bytes(uint64(p.done)), "of", humanize.Bytes(uint64(p.size)))
	}
	return len(part), nil
}
