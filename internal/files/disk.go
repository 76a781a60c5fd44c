package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
)

var errChanged = errors.New("it was changed while it was being read; run the command again when it is complete")

// diskFile fails a read once the file is no longer as it was found, so that rows
// of two versions are never mixed.
type diskFile struct {
	file  *os.File
	found fs.FileInfo
}

func openOnDisk(name string, found fs.FileInfo) (File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if !found.Mode().IsRegular() {
		return file, nil
	}
	return diskFile{file, found}, nil
}

func (f diskFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	return f.vouchFor(n, err)
}

func (f diskFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	return f.vouchFor(n, err)
}

// vouchFor comes after a read, as a write sets the time before it changes any byte.
func (f diskFile) vouchFor(n int, readErr error) (int, error) {
	now, err := f.file.Stat()
	if err != nil || now.Size() != f.found.Size() || !now.ModTime().Equal(f.found.ModTime()) {
		return 0, cmp.Or(err, errChanged)
	}
	return n, readErr
}

func (f diskFile) Close() error { return f.file.Close() }
