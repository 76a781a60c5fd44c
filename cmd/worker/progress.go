package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	progressSteps = 1000
	barEvery      = 200 * time.Millisecond
	lineEvery     = 5 * time.Second
)

// progress is a bar on a terminal, and plain lines elsewhere.
type progress struct {
	bar   *progressbar.ProgressBar
	every time.Duration
	// Rates count from the first update, as a resumed job does not start at zero.
	began, shown time.Time
	firstRows    int64
	firstShare   float64
}

func newProgress(log *slog.Logger, rowsOnTerminal bool) *progress {
	switch {
	case rowsOnTerminal || !log.Enabled(context.Background(), slog.LevelInfo):
		return &progress{}
	case !isTerminal(os.Stderr):
		return &progress{every: lineEvery}
	}
	return &progress{every: barEvery, bar: progressbar.NewOptions(progressSteps,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(25), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
		progressbar.OptionShowDescriptionAtLineEnd())}
}

func (p *progress) update(rows int64, share float64) {
	now := time.Now()
	if p.began.IsZero() {
		p.began = now
		p.shown = now
		p.firstRows = rows
		p.firstShare = share
	}
	if p.every == 0 || now.Sub(p.shown) < p.every {
		return
	}
	p.shown = now
	elapsed := now.Sub(p.began)
	text := fmt.Sprintf("%d rows, %.0f rows/s", rows, float64(rows-p.firstRows)/elapsed.Seconds())
	if share > p.firstShare {
		text += fmt.Sprintf(", %s left",
			time.Duration(float64(elapsed)*(1-share)/(share-p.firstShare)).Round(time.Second))
	}
	if p.bar == nil {
		fmt.Fprintf(os.Stderr, "%3.0f%% %s\n", 100*share, text)
		return
	}
	p.bar.Describe(text)
	_ = p.bar.Set(min(int(share*progressSteps), progressSteps-1))
}

func (p *progress) finish() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
