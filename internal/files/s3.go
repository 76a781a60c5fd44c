package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/bmatcuk/doublestar/v4"
	"github.com/cenkalti/backoff/v4"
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
	// One object needs no right to list. Any fault shows again in the listing.
	if key != "" && !strings.HasSuffix(key, "/") {
		if object, err := b.head(ctx, key); err == nil && aws.ToInt64(object.Size) > 0 {
			return []Source{b.sourceOf(ctx, object)}, nil
		}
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
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain(err)
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if strings.HasSuffix(key, "/") {
				continue
			}
			sources = append(sources, b.sourceOf(ctx, object))
			if len(sources) == limit {
				return sources, nil
			}
		}
	}
	return sources, nil
}

func (b *bucket) head(ctx context.Context, key string) (types.Object, error) {
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
	if err != nil {
		return types.Object{}, err
	}
	return types.Object{Key: &key, Size: head.ContentLength, ETag: head.ETag}, nil
}

func (b *bucket) sourceOf(ctx context.Context, object types.Object) Source {
	return Source{
		Name:  s3Scheme + b.name + "/" + aws.ToString(object.Key),
		Size:  aws.ToInt64(object.Size),
		Stamp: strings.Trim(aws.ToString(object.ETag), `"`),
		Open:  func() (File, error) { return &s3File{ctx: ctx, bucket: b, object: object}, nil },
	}
}

// s3File reads by ranges, so that no connection has to outlast a slow model.
// Each range insists on the object's version.
type s3File struct {
	ctx    context.Context //nolint:containedctx // io.Reader has no other way to take one.
	bucket *bucket
	object types.Object

	offset int64
	ahead  []byte
}

const s3ReadAhead = 8 << 20

func (f *s3File) ReadAt(p []byte, offset int64) (int, error) {
	size := min(int64(len(p)), *f.object.Size-offset)
	if size <= 0 {
		return 0, io.EOF
	}
	// The client repeats a request by itself, but not a download that breaks off.
	download := func() error { return f.download(p[:size], offset) }
	if err := backoff.Retry(download, backoff.WithMaxRetries(&backoff.ZeroBackOff{}, 2)); err != nil {
		return 0, err
	}
	if int(size) < len(p) {
		return int(size), io.EOF
	}
	return int(size), nil
}

// ReadAhead is for a reader that has many places in the file, and would make a request for each small piece.
func (f *s3File) ReadAhead() int { return 8 << 20 }

func (f *s3File) download(p []byte, offset int64) error {
	object, err := f.bucket.client.GetObject(f.ctx, &s3.GetObjectInput{
		Bucket:  &f.bucket.name,
		Key:     f.object.Key,
		IfMatch: f.object.ETag,
		Range:   new(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)),
	})
	if err != nil {
		return backoff.Permanent(err)
	}
	defer func() { _ = object.Body.Close() }()
	if _, err := io.ReadFull(object.Body, p); err != nil {
		return fmt.Errorf("the download broke off: %v", err) //nolint:errorlint // An EOF here is not the file's end.
	}
	return nil
}

func (f *s3File) Read(p []byte) (int, error) {
	if len(f.ahead) == 0 {
		f.ahead = make([]byte, min(s3ReadAhead, *f.object.Size-f.offset))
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
	if _, err := b.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &b.name}); statusOf(err) == http.StatusNotFound {
		return fmt.Errorf("%s: %w", name, b.explain(errors.New("the bucket does not exist")))
	}
	upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: &key})
	if statusOf(err) == http.StatusNotImplemented {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, b.explain(err))
	}
	abort := &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: &key, UploadId: upload.UploadId}
	_, _ = b.client.AbortMultipartUpload(ctx, abort)
	return nil
}

// statusOf is 0 for an error that is no answer of the service.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}

func existsInS3(ctx context.Context, name string) bool {
	b, key, err := connect(ctx, name)
	if err == nil {
		_, err = b.head(ctx, key)
	}
	return statusOf(err) != http.StatusNotFound
}

// upload sends a large object in parts.
func (b *bucket) upload(ctx context.Context, name string, content io.ReadSeeker) error {
	_, key := splitAddress(name)
	uploader := transfermanager.New(b.client, func(o *transfermanager.Options) {
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	})
	_, err := uploader.UploadObject(ctx, &transfermanager.UploadObjectInput{Bucket: &b.name, Key: &key, Body: content})
	return err
}
