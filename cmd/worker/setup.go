package main

import (
	"log/slog"
	"os"

	"golang.org/x/term"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/service"
)

func loadAll(flags *config.Flags) ([]service.Setup, error) {
	all, err := flags.Load()
	if err != nil {
		return nil, err
	}
	log := newLogger(all[0])
	setups := make([]service.Setup, len(all))
	for i, settings := range all {
		settings.Pipeline.Logger = log
		setups[i] = service.Setup{Settings: settings, Log: log}
	}
	return setups, nil
}

func loadOne(flags *config.Flags) (service.Setup, error) {
	all, err := loadAll(flags)
	if err != nil {
		return service.Setup{}, err
	}
	if len(all) > 1 {
		return service.Setup{}, config.Usage("the config has %d pipelines; choose one with --name", len(all))
	}
	return all[0], nil
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func newLogger(settings config.Settings) *slog.Logger {
	var level slog.Level
	// The settings allow only names that parse.
	_ = level.UnmarshalText([]byte(settings.LogLevel))
	options := &slog.HandlerOptions{Level: level}
	if settings.LogFormat == "json" || settings.LogFormat == "auto" && !isTerminal(os.Stderr) {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	options.ReplaceAttr = func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.String(a.Key, a.Value.Time().Format("15:04:05"))
		}
		return a
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
