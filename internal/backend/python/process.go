package python

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/volley-inference/volley/internal/backend/python/fast"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// outputWait is how long the prints of a process's children are read after its end.
const outputWait = 100 * time.Millisecond

// maxParts is more than any answer has.
const maxParts = 16

// answer is one message of the host.
type answer struct {
	description
	Notes []string

	// Error is the last line of an exception, and Place tells it from other exceptions.
	Error, Traceback, Place, Advice string
	// Misfit says that no call can succeed.
	Misfit bool

	// These answer a request to plan. Why is set if the steps have to stay in Python.
	Last  fast.LastPlan
	Front fast.FrontPlan
	Why   string

	parts [][]byte
}

// process is one interpreter, which takes one call at a time.
type process struct {
	command           *exec.Cmd
	requests, answers *os.File
	prints            *printer
	// exceptions counts its calls that have raised one.
	exceptions int
	// ended is closed when it has exited.
	ended chan struct{}
}

func start(command *exec.Cmd, log *modelLog) (*process, error) {
	theirRequests, requests, errRequests := os.Pipe()
	answers, theirAnswers, errAnswers := os.Pipe()
	theirLifeline, lifeline, errLifeline := os.Pipe()
	p := &process{
		command:  command,
		requests: requests,
		answers:  answers,
		prints:   &printer{log: log},
		ended:    make(chan struct{}),
	}
	command.ExtraFiles = []*os.File{theirRequests, theirAnswers, theirLifeline}
	defer closeAll(command.ExtraFiles...)
	command.Stdout = p.prints
	command.Stderr = p.prints
	command.WaitDelay = outputWait
	err := errors.Join(errRequests, errAnswers, errLifeline)
	if err == nil {
		err = startInGroup(command)
	}
	if err != nil {
		closeAll(requests, answers, lifeline)
		return nil, err
	}
	go func() {
		_ = command.Wait()
		killGroup(command)
		// An answer that is still in the pipe can be read, but a child cannot keep it open.
		_ = answers.SetReadDeadline(time.Now().Add(time.Second))
		closeAll(requests, lifeline)
		close(p.ended)
	}()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// kill returns when the process is gone.
func (p *process) kill() {
	_ = p.command.Process.Kill()
	<-p.ended
	_ = p.answers.Close()
}

// call kills the process if it returns an error.
func (p *process) call(ctx context.Context, parts [][]byte, maxReplyBytes int) (answer, error) {
	spare := context.AfterFunc(ctx, p.kill)
	a, err := p.exchange(parts, maxReplyBytes)
	if !spare() {
		return a, ctx.Err()
	}
	if err == nil {
		return a, nil
	}
	if !errors.Is(err, model.ErrTooLarge) {
		err = p.explainEnd()
	}
	p.kill()
	return a, err
}

// explainEnd is for a process whose pipes have failed, which is as a rule about to end.
func (p *process) explainEnd() error {
	select {
	case <-p.ended:
		p.prints.reportEnd(p.command.ProcessState.String())
		return fmt.Errorf("the Python process ended (%s)", p.command.ProcessState)
	case <-time.After(time.Second):
		return errors.New("the Python process has closed its pipes to the worker")
	}
}

func (p *process) exchange(parts [][]byte, maxReplyBytes int) (a answer, err error) {
	if err := writeParts(p.requests, parts); err != nil {
		return a, err
	}
	parts, err = readParts(p.answers, maxReplyBytes)
	if err != nil {
		return a, err
	}
	if len(parts) == 0 {
		return a, errors.New("an answer is empty")
	}
	a.parts = parts[1:]
	return a, json.Unmarshal(parts[0], &a)
}

func writeParts(pipe io.Writer, parts [][]byte) error {
	// The buffer keeps its first error.
	buffer := bufio.NewWriter(pipe)
	_ = binary.Write(buffer, binary.LittleEndian, uint64(len(parts)))
	for _, part := range parts {
		_ = binary.Write(buffer, binary.LittleEndian, uint64(len(part)))
		_, _ = buffer.Write(part)
	}
	return buffer.Flush()
}

func readParts(pipe io.Reader, maxBytes int) (parts [][]byte, err error) {
	var count, length uint64
	if err := binary.Read(pipe, binary.LittleEndian, &count); err != nil {
		return nil, err
	}
	for range min(count, maxParts) {
		if err := binary.Read(pipe, binary.LittleEndian, &length); err != nil {
			return nil, err
		}
		if length > uint64(maxBytes) {
			return nil, fmt.Errorf("%w: the reply has %d MiB, and the limit is %d MiB, which is %s",
				model.ErrTooLarge, length>>20, maxBytes>>20, setting.MaxReplyBytes)
		}
		part := make([]byte, length)
		if _, err := io.ReadFull(pipe, part); err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}
