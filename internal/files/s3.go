package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/cenkalti/backoff/v4"
	"github.com/minio/minio-go/v7"
)

const s3Scheme = "s3://"

// IsS3 reports whether a name is an address in S3.
func IsS3(name string) bool { return strings.HasPrefix(name, s3Scheme) }

func splitAddress(address string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(address, s3Scheme), "/")
	return bucket, key
}

// folderKey is what the keys in a folder start with.
func folderKey(key string) string { return strings.TrimLeft(strings.TrimSuffix(key, "/")+"/", "/") }

func findInS3(ctx context.Context, name string, isTable func(string) bool) ([]Source, error) {
	b, key, err := connect(ctx, name)
	if err != nil {
		return nil, err
	}
	prefix := key
	folder := folderKey(key)
	if isGlob(key) {
		prefix = key[:strings.IndexAny(key, wildcards)]
		folder = prefix[:strings.LastIndex(prefix, "/")+1]
	}
	sources, err := b.list(ctx, prefix, 0)
	return slices.DeleteFunc(sources, func(s Source) bool {
		_, found := splitAddress(s.Name)
		relative, inFolder := strings.CutPrefix(found, folder)
		wanted := inFolder && !isHidden(relative) && isTable(relative)
		if isGlob(key) {
			matches := doublestar.MatchUnvalidated(key, found)
			isInMatch := wanted && doublestar.MatchUnvalidated(key+"/**", found)
			wanted = !isHidden(relative) && (matches || isInMatch)
		}
		return !wanted && found != key
	}), err
}

// list gives the objects whose keys start with the prefix, and at most so many unless that is 0.
func (b *bucket) list(ctx context.Context, prefix string, limit int) (sources []Source, err error) {
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true, MaxKeys: limit}
	for object := range b.client.ListObjectsIter(ctx, b.name, options) {
		if object.Err != nil {
			return nil, b.explain(object.Err)
		}
		if strings.HasSuffix(object.Key, "/") {
			continue
		}
		sources = append(sources, Source{
			Name:  s3Scheme + b.name + "/" + object.Key,
			Size:  object.Size,
			Stamp: object.ETag,
			Open: func() (File, error) {
				return &s3File{ctx: ctx, client: minio.Core{Client: b.client}, bucket: b.name, object: object}, nil
			},
		})
		if len(sources) == limit {
			break
		}
	}
	return sources, nil
}

// s3File reads by ranges, so that no connection has to outlast a slow model.
// Each range insists on the object's version.
type s3File struct {
	ctx    context.Context //nolint:containedctx // io.Reader has no other way to take one.
	client minio.Core
	bucket string
	object minio.ObjectInfo

	offset int64
	ahead  []byte
}

const s3ReadAhead = 8 << 20

func (f *s3File) ReadAt(p []byte, offset int64) (int, error) {
	size := min(int64(len(p)), f.object.Size-offset)
	if size <= 0 {
		return 0, io.EOF
	}
	var options minio.GetObjectOptions
	if err := errors.Join(options.SetRange(offset, offset+size-1), options.SetMatchETag(f.object.ETag)); err != nil {
		return 0, err
	}
	// The client repeats a request by itself, but not a download that breaks off.
	download := func() error { return f.download(p[:size], options) }
	if err := backoff.Retry(download, backoff.WithMaxRetries(&backoff.ZeroBackOff{}, 2)); err != nil {
		return 0, err
	}
	if int(size) < len(p) {
		return int(size), io.EOF
	}
	return int(size), nil
}

func (f *s3File) download(p []byte, options minio.GetObjectOptions) error {
	body, _, _, err := f.client.GetObject(f.ctx, f.bucket, f.object.Key, options)
	if err != nil {
		return backoff.Permanent(err)
	}
	defer func() { _ = body.Close() }()
	if _, err := io.ReadFull(body, p); err != nil {
		return fmt.Errorf("the download broke off: %v", err) //nolint:errorlint // An EOF here is not the file's end.
	}
	return nil
}

func (f *s3File) Read(p []byte) (int, error) {
	if len(f.ahead) == 0 {
		f.ahead = make([]byte, min(s3ReadAhead, f.object.Size-f.offset))
		n, err := f.ReadAt(f.ahead, f.offset)
		f.ahead = f.ahead[:n]
		f.offset = f.offset + int64(n)
		if n == 0 {
			return 0, err
		}
	}
	n := copy(p, f.ahead)
	f.ahead = f.ahead[n:]
	return n, nil
}

func (f *s3File) Close() error { return nil }

// CheckWritable finds a wrong address or key before any work is done. It begins an
// upload and drops it, which needs the same right as writing, and changes nothing.
func CheckWritable(ctx context.Context, name string) error {
	b, key, err := connect(ctx, name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// A key that may only write cannot ask.
	if exists, err := b.client.BucketExists(ctx, b.name); err == nil && !exists {
		return fmt.Errorf("%s: %w", name, b.explain(errors.New("the bucket does not exist")))
	}
	core := minio.Core{Client: b.client}
	upload, err := core.NewMultipartUpload(ctx, b.name, key, minio.PutObjectOptions{})
	if err != nil && minio.ToErrorResponse(err).Code != minio.NotImplemented {
		return fmt.Errorf("%s: %w", name, b.explain(err))
	}
	if err == nil {
		_ = core.AbortMultipartUpload(ctx, b.name, key, upload)
	}
	return nil
}

func existsInS3(ctx context.Context, name string) bool {
	b, key, err := connect(ctx, name)
	if err == nil {
		_, err = b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
	}
	return minio.ToErrorResponse(err).Code != minio.NoSuchKey
}

var asBytes = minio.PutObjectOptions{ContentType: "application/octet-stream"}

func upload(ctx context.Context, file *os.File, destination string) error {
	b, key, err := connect(ctx, destination)
	if err == nil {
		_, err = b.client.FPutObject(ctx, b.name, key, file.Name(), asBytes)
	}
	return err
}

func put(ctx context.Context, name string, data []byte) error {
	b, key, err := connect(ctx, name)
	if err == nil {
		_, err = b.client.PutObject(ctx, b.name, key, bytes.NewReader(data), int64(len(data)), asBytes)
	}
	return err
}
