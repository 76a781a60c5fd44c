package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/cenkalti/backoff/v4"
	"github.com/gofrs/flock"
)

// ErrReplaced says that another writer was quicker.
var ErrReplaced = errors.New("it has been replaced since it was read")

// Shared is the disk or a bucket, where several processes write. Each change is whole and durable.
type Shared interface {
	Write(ctx context.Context, name string, data []byte) error
	// Read gives an empty stamp for a file that is not there.
	Read(ctx context.Context, name string) (data []byte, stamp string, err error)
	// Replace is Write, unless the file no longer has that stamp.
	Replace(ctx context.Context, name, stamp string, data []byte) error
	// Move and Remove do nothing if the file is not there.
	Move(ctx context.Context, from, to string) error
	Remove(ctx context.Context, name string) error
}

// OpenShared serves the disk, or the bucket of a name.
func OpenShared(ctx context.Context, name string) (Shared, error) {
	if !IsS3(name) {
		return disk{}, nil
	}
	b, _, err := connect(ctx, name)
	return b, err
}

type disk struct{}

func (disk) Write(ctx context.Context, name string, data []byte) error { return Write(ctx, name, data) }

func (disk) Read(_ context.Context, name string) ([]byte, string, error) {
	data, err := os.ReadFile(name)
	return data, string(data), ignoreMissing(err)
}

func (d disk) Replace(ctx context.Context, name, stamp string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	lock := flock.New(name+".lock", flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if _, now, err := d.Read(ctx, name); err != nil || now != stamp {
		return cmp.Or(err, ErrReplaced)
	}
	return Write(ctx, name, data)
}

func (disk) Move(_ context.Context, from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return ignoreMissing(err)
	}
	return syncFolderOf(to)
}

func (disk) Remove(_ context.Context, name string) error { return ignoreMissing(os.Remove(name)) }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || statusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

func keyOf(name string) *string {
	_, key := splitAddress(name)
	return &key
}

func (b *bucket) Write(ctx context.Context, name string, data []byte) error {
	return b.upload(ctx, name, bytes.NewReader(data))
}

func (b *bucket) Read(ctx context.Context, name string) ([]byte, string, error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: keyOf(name)})
	if err != nil {
		return nil, "", ignoreMissing(err)
	}
	data, err := io.ReadAll(object.Body)
	return data, aws.ToString(object.ETag), errors.Join(err, object.Body.Close())
}

func (b *bucket) Replace(ctx context.Context, name, stamp string, data []byte) error {
	put := &s3.PutObjectInput{Bucket: &b.name, Key: keyOf(name), Body: bytes.NewReader(data), IfMatch: &stamp}
	if stamp == "" {
		put.IfMatch = nil
		put.IfNoneMatch = new("*")
	}
	_, err := b.client.PutObject(ctx, put)
	if status := statusOf(err); status == http.StatusPreconditionFailed || status == http.StatusConflict {
		return ErrReplaced
	}
	return err
}

// Move tries again, as a copy fails if another writer moves the same file meanwhile.
func (b *bucket) Move(ctx context.Context, from, to string) error {
	pauses := backoff.WithMaxRetries(backoff.NewConstantBackOff(100*time.Millisecond), 3)
	return backoff.Retry(func() error { return b.moveIfThere(ctx, from, to) }, backoff.WithContext(pauses, ctx))
}

func (b *bucket) moveIfThere(ctx context.Context, from, to string) error {
	// Services differ in what they answer to a copy of nothing.
	if _, err := b.head(ctx, *keyOf(from)); err != nil {
		return ignoreMissing(err)
	}
	source := httpbinding.EscapePath(b.name+"/"+*keyOf(from), false)
	_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &b.name, Key: keyOf(to), CopySource: &source})
	if err != nil {
		return err
	}
	return b.Remove(ctx, from)
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: keyOf(name)})
	return ignoreMissing(err)
}
