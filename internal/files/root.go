package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/volley-inference/volley/internal/report/errtext"
)

// Root is a folder or an S3 prefix, from which only what lies below it can be read.
type Root struct {
	name   string
	bucket *bucket
}

// BadPath is the fault of one path, and not of the Root.
type BadPath struct{ error }

// OpenRoot finds a folder that is not there.
func OpenRoot(ctx context.Context, name string) (r Root, err error) {
	if IsS3(name) {
		r.name = name
		r.bucket, _, err = connect(ctx, name)
		return r, err
	}
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		return r, errors.New("it is no folder, and no s3:// address")
	}
	r.name, err = filepath.Abs(name)
	return r, err
}

// Open takes a name relative to the Root, or one that starts with it.
func (r Root) Open(ctx context.Context, name string) (content io.ReadCloser, size int64, err error) {
	relative := strings.TrimPrefix(name, strings.TrimSuffix(r.name, "/")+"/")
	if !filepath.IsLocal(relative) || strings.Contains(relative, "://") {
		return nil, 0, BadPath{fmt.Errorf("it is not below %s", errtext.Printable(r.name))}
	}
	if r.bucket != nil {
		return r.openInS3(ctx, path.Clean(relative))
	}
	return r.openOnDisk(relative)
}

func (r Root) openInS3(ctx context.Context, relative string) (io.ReadCloser, int64, error) {
	request := &s3.GetObjectInput{Bucket: &r.bucket.name, Key: keyOf(Join(r.name, relative))}
	object, err := r.bucket.client.GetObject(ctx, request)
	if _, isMissing := errors.AsType[*types.NoSuchKey](err); isMissing {
		return nil, 0, BadPath{fs.ErrNotExist}
	} else if err != nil {
		return nil, 0, r.bucket.explain(err)
	}
	return object.Body, aws.ToInt64(object.ContentLength), nil
}

// openOnDisk follows no link out of the folder.
func (r Root) openOnDisk(relative string) (io.ReadCloser, int64, error) {
	folder, err := os.OpenRoot(r.name)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = folder.Close() }()
	info, err := folder.Stat(relative)
	if err != nil {
		return nil, 0, BadPath{errors.Unwrap(err)}
	} else if !info.Mode().IsRegular() {
		return nil, 0, BadPath{errors.New("it is no plain file")}
	}
	file, err := folder.Open(relative)
	if err != nil {
		return nil, 0, err
	}
	return file, info.Size(), nil
}
