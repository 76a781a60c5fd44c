package textfile

import (
	"bytes"
	"errors"
	"io"
	"time"
)

// ErrPaused says that a Live text has no more for now. It comes only at the end of a line.
var ErrPaused = errors.New("the input has paused")

// liveWait is the longest that a whole line waits for others.
const liveWait = 200 * time.Millisecond

// Live is a pipe whose lines are wanted as they arrive.
type Live struct {
	blocks chan []byte
	// end is set before blocks is closed.
	end error
	// whole is lines that are yet to be read, and partial is the start of the next.
	whole, partial []byte
	// waited is the time spent waiting since the last pause. It counts only once lines have been read.
	waited   time.Duration
	hasGiven bool
}

// NewLive reads the text on a goroutine of its own, which ends with the text.
func NewLive(text io.Reader) *Live {
	l := &Live{blocks: make(chan []byte, 16)}
	go func() {
		defer close(l.blocks)
		buffer := make([]byte, 64<<10)
		for l.end == nil {
			var count int
			count, l.end = text.Read(buffer)
			l.blocks <- bytes.Clone(buffer[:count])
		}
	}()
	return l
}

// Read returns ErrPaused once for each time that lines have waited long enough.
func (l *Live) Read(p []byte) (int, error) {
	for len(l.whole) == 0 {
		if err := l.receive(); err != nil {
			return 0, err
		}
	}
	count := copy(p, l.whole)
	l.whole = l.whole[count:]
	l.hasGiven = true
	return count, nil
}

func (l *Live) receive() error {
	var due <-chan time.Time
	if l.hasGiven {
		due = time.After(liveWait - l.waited)
		began := time.Now()
		defer func() { l.waited += time.Since(began) }()
	} else {
		l.waited = 0
	}
	select {
	case block, isOpen := <-l.blocks:
		l.partial = append(l.partial, block...)
		end := len(l.partial)
		if isOpen && len(l.partial) < maxSpanBytes {
			end = bytes.LastIndexByte(l.partial, '\n') + 1
		}
		l.whole, l.partial = l.partial[:end:end], l.partial[end:]
		if !isOpen && end == 0 {
			return l.end
		}
		return nil
	case <-due:
		l.hasGiven = false
		return ErrPaused
	}
}

// PauseAgain is for a reader that has taken a pause, and will read the lines before it once more.
func (l *Live) PauseAgain() {
	l.hasGiven = true
	l.waited = liveWait
}

// Spans yields whole lines of a text, and says if the text has paused after them. It returns io.EOF at its end.
func Spans(text io.Reader, yield func(lines *Lines, hasPaused bool) error) error {
	c := cutter{text: text}
	for number := 0; ; {
		s := c.next()
		lines := linesOf(s.text)
		lines.Number = number
		if err := yield(lines, c.hasPaused); err != nil {
			return err
		}
		if s.end != nil {
			return s.end
		}
		number = lines.Number - 1
	}
}

// WithoutPauses is for a reader that has no use for them.
func WithoutPauses(text io.Reader) io.Reader { return unpaused{text} }

type unpaused struct{ text io.Reader }

func (u unpaused) Read(p []byte) (int, error) {
	for {
		if count, err := u.text.Read(p); !errors.Is(err, ErrPaused) {
			return count, err
		}
	}
}
