package hub

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// environment is what the HF_ variables say.
type environment struct {
	endpoint, cache, token string
	isOffline, isQuiet     bool
	// listTimeout bounds the question for a model's files, and silenceTimeout a download's silence.
	listTimeout, silenceTimeout time.Duration
}

func readEnvironment() environment {
	user, _ := os.UserHomeDir()
	pathIn := func(variable, fallback string) string {
		value := cmp.Or(os.Getenv(variable), fallback)
		if rest, isOwn := strings.CutPrefix(value, "~/"); isOwn {
			return filepath.Join(user, rest)
		}
		return value
	}
	home := pathIn("HF_HOME", filepath.Join(pathIn("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
	stored, _ := os.ReadFile(pathIn("HF_TOKEN_PATH", filepath.Join(home, "token")))
	e := environment{
		endpoint:       strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		cache:          pathIn("HF_HUB_CACHE", filepath.Join(home, "hub")),
		token:          strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), string(stored))),
		isOffline:      isOn("HF_HUB_OFFLINE"),
		isQuiet:        isOn("HF_HUB_DISABLE_PROGRESS_BARS"),
		listTimeout:    secondsIn("HF_HUB_ETAG_TIMEOUT"),
		silenceTimeout: secondsIn("HF_HUB_DOWNLOAD_TIMEOUT"),
	}
	if isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		e.token = ""
	}
	return e
}

func isOn(variable string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv(variable)))
}

func secondsIn(variable string) time.Duration {
	seconds, _ := strconv.Atoi(os.Getenv(variable))
	return time.Duration(cmp.Or(max(seconds, 0), 10)) * time.Second
}
