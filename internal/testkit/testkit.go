// Package testkit holds what the tests of several packages share.
package testkit

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Seed is 1, unless -rapid.seed gives another.
func Seed() uint64 { return max(1, flag.Lookup("rapid.seed").Value.(flag.Getter).Get().(uint64)) }

// Random gives the same numbers for the same Seed.
func Random() *rand.Rand { return rand.New(rand.NewPCG(Seed(), 1)) }

// Property checks a property on the Seed.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	Must(t, flag.Set("rapid.seed", strconv.FormatUint(Seed(), 10)))
	Must(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, property)
}

// Fataler is the part of a test that both testing.T and rapid.T have.
type Fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must ends the test on an error.
func Must(t Fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// WantText ends the test unless text holds every one of the parts.
func WantText(t Fataler, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

// WantError ends the test unless there is an error that holds every one of the parts.
func WantError(t Fataler, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error with %q, got none", parts)
		return
	}
	WantText(t, err.Error(), parts...)
}

// DataFiles lists the files that match the patterns below VOLLEY_TESTDATA, and
// skips the test when that is unset.
func DataFiles(t testing.TB, patterns ...string) []string {
	t.Helper()
	root := os.Getenv("VOLLEY_TESTDATA")
	if root == "" {
		t.Skip("VOLLEY_TESTDATA does not name the folder of sample files")
	}
	var files []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil || len(matches) == 0 {
			t.Fatalf("no file matches %s in %s", pattern, root)
		}
		files = append(files, matches...)
	}
	return files
}

// ReadFile returns a file's content.
func ReadFile(t Fataler, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return data
}

// WriteFile writes a file into a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Eventually waits for what another process or goroutine will bring about. The
// limit is far above any honest wait, and measures nothing.
func Eventually(t Fataler, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
			return
		}
	}
}

// Equal ends the test unless the values are deeply equal.
func Equal[T any](t Fataler, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.2000s, want %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Buffer is a text that several goroutines write and read.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
