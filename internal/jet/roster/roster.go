// Package roster lets live workers say, over NATS, how they are doing.
package roster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/volley-inference/volley/internal/report/figures"
)

const (
	subject = "_VOLLEY.status"
	// patience is how long answers are waited for.
	patience = 300 * time.Millisecond
)

// Worker is one pipeline in one process.
type Worker struct {
	ID           string `json:"id"`
	Version      string `json:"version"`
	Pipeline     string `json:"pipeline"`
	Model        string `json:"model"`
	ModelVersion string `json:"model_version"`
	// Scored, Failed and Skipped count rows since the start, up to Time.
	Scored  int64     `json:"scored"`
	Failed  int64     `json:"failed"`
	Skipped int64     `json:"skipped"`
	Time    time.Time `json:"time"`
	// Scoring and Storing count the messages that wait for the model, and for the sinks.
	Scoring int    `json:"scoring"`
	Storing int    `json:"storing"`
	Problem string `json:"problem,omitempty"`
	figures.Figures
}

// Answer replies to every Ask for as long as the connection lasts.
func Answer(conn *nats.Conn, describe func() []Worker) error {
	_, err := conn.Subscribe(subject, func(msg *nats.Msg) {
		if data, err := json.Marshal(describe()); err == nil {
			_ = msg.Respond(data)
		}
	})
	return err
}

// Ask returns the workers that answer in time.
func Ask(ctx context.Context, conn *nats.Conn) (workers []Worker, err error) {
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := conn.PublishRequest(subject, replies.Subject, nil); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		msg, err := replies.NextMsgWithContext(ctx)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) {
			return workers, nil
		} else if err != nil {
			return nil, err
		}
		// Anything else that covers the subject, such as a stream, answers otherwise.
		var some []Worker
		if json.Unmarshal(msg.Data, &some) == nil {
			workers = append(workers, some...)
		}
	}
}
