package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/cenkalti/backoff/v4"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const s3Scheme = "s3://"

// IsS3 reports whether a name is an address in S3.
func IsS3(name string) bool { return strings.HasPrefix(name, s3Scheme) }

// connect reads the settings that AWS's own tools read. It asks the machine for
// a role only when no keys are given and the endpoint is Amazon's.
func connect(name string) (client *minio.Client, bucket, key string, err error) {
	custom := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	endpoint, err := url.Parse(cmp.Or(custom, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, "", "", errors.New("AWS_ENDPOINT_URL is not a URL like https://HOST:PORT")
	}
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if custom == "" {
		providers = append(providers, &credentials.IAM{})
	}
	transport, err := newTransport(endpoint.Scheme != "http")
	if err != nil {
		return nil, "", "", err
	}
	client, err = minio.New(endpoint.Host, &minio.Options{
		Transport:  transport,
		Creds:      credentials.NewChainCredentials(providers),
		Secure:     endpoint.Scheme != "http",
		MaxRetries: 5,
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	bucket, key, _ = strings.Cut(strings.TrimPrefix(name, s3Scheme), "/")
	return client, bucket, key, err
}

func findInS3(ctx context.Context, name string, isTable func(string) bool) ([]Source, error) {
	client, bucket, key, err := connect(name)
	if err != nil {
		return nil, err
	}
	prefix := key
	folder := strings.TrimLeft(strings.TrimSuffix(key, "/")+"/", "/")
	if isGlob(key) {
		prefix = key[:strings.IndexAny(key, "*?[{")]
		folder = prefix[:strings.LastIndex(prefix, "/")+1]
	}
	var sources []Source
	for object := range client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, fmt.Errorf("%w; check the bucket, AWS_ENDPOINT_URL and the AWS keys", object.Err)
		}
		relative, inFolder := strings.CutPrefix(object.Key, folder)
		wanted := inFolder && !isHidden(relative) && isTable(relative)
		if isGlob(key) {
			matches := doublestar.MatchUnvalidated(key, object.Key)
			isInMatch := wanted && doublestar.MatchUnvalidated(key+"/**", object.Key)
			wanted = !isHidden(relative) && (matches || isInMatch)
		}
		if strings.HasSuffix(object.Key, "/") || !wanted && object.Key != key {
			continue
		}
		sources = append(sources, Source{
			Name:  s3Scheme + bucket + "/" + object.Key,
			Size:  object.Size,
			Stamp: object.ETag,
			Open: func() (File, error) {
				return &s3File{ctx: ctx, client: minio.Core{Client: client}, bucket: bucket, object: object}, nil
			},
		})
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

// CheckBucket finds a wrong address or key before any work is done.
func CheckBucket(ctx context.Context, name string) error {
	client, bucket, _, err := connect(name)
	exists := false
	if err == nil {
		exists, err = client.BucketExists(ctx, bucket)
	}
	// A key that may only write cannot ask.
	if minio.ToErrorResponse(err).Code == "AccessDenied" || exists {
		return nil
	}
	return fmt.Errorf("%s: %w; check the bucket, AWS_ENDPOINT_URL and the AWS keys",
		name, cmp.Or(err, errors.New("the bucket does not exist")))
}

func upload(ctx context.Context, file *os.File, destination string) error {
	client, bucket, key, err := connect(destination)
	if err == nil {
		_, err = client.FPutObject(ctx, bucket, key, file.Name(),
			minio.PutObjectOptions{ContentType: "application/octet-stream"})
	}
	return err
}

func put(ctx context.Context, name string, data []byte) error {
	client, bucket, key, err := connect(name)
	if err == nil {
		_, err = client.PutObject(ctx, bucket, key, bytes.NewReader(data), int64(len(data)),
			minio.PutObjectOptions{ContentType: "application/octet-stream"})
	}
	return err
}
