package tofile

import (
	"runtime"

	"github.com/volley-inference/volley/internal/engine/parallel"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/table"
)

// sections are the output's rows on their way to the file. They are encoded side by side, and added in order.
type sections struct {
	gathered      []table.Batch
	gatheredBytes int

	encoding      parallel.Queue[section]
	encodingBytes int
	// err keeps any section from following one that was not added.
	err error
}

type section struct {
	add   format.Section
	err   error
	bytes int
	// checkpoint, if set, is saved once the section is added.
	checkpoint *state
}

func (s *sections) gather(batch table.Batch) {
	s.gathered = append(s.gathered, batch)
	s.gatheredBytes += table.New(nil, nil, batch).Size()
}

// endSection starts to encode what was gathered, once there is room for that.
func (o *File) endSection(checkpoint *state) error {
	s := &o.sections
	batches := s.gathered
	next := section{bytes: s.gatheredBytes, checkpoint: checkpoint}
	s.gathered = nil
	s.gatheredBytes = 0
	maxBytes := o.config.MaxBytes
	for s.encoding.Len() > runtime.GOMAXPROCS(0) || s.encoding.Len() > 0 && s.encodingBytes+next.bytes > maxBytes {
		o.addSection()
	}
	writer := o.writer
	s.encodingBytes += next.bytes
	s.encoding.Start(func() section {
		next.add, next.err = writer.Encode(batches...)
		return next
	})
	return s.err
}

// addSection waits for the oldest.
func (o *File) addSection() {
	next := o.sections.encoding.Take()
	o.sections.encodingBytes -= next.bytes
	if o.sections.err == nil {
		o.sections.err = o.addToFile(next)
	}
}

func (o *File) addToFile(s section) error {
	if s.err != nil {
		return s.err
	}
	if err := s.add(); err != nil {
		return err
	}
	if s.checkpoint != nil {
		return o.save(*s.checkpoint)
	}
	if o.scratch == nil {
		return o.buffer.Flush()
	}
	return nil
}

// Flush waits for all that are being encoded.
func (o *File) Flush() error {
	for o.sections.encoding.Len() > 0 {
		o.addSection()
	}
	return o.sections.err
}

// addAllRows leaves none on their way.
func (o *File) addAllRows() error {
	if len(o.sections.gathered) > 0 {
		if err := o.endSection(nil); err != nil {
			return err
		}
	}
	return o.Flush()
}
