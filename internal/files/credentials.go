package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/smithy-go/logging"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// bucket is one in S3, and the way to it.
type bucket struct {
	client *minio.Client
	name   string
	// isAnonymous says that no credentials were configured, and the machine has no role.
	isAnonymous bool
}

// connect takes its settings from AWS's own loader. Credentials that are configured and
// do not work are an error, and never give way to others.
func connect(ctx context.Context, address string) (b *bucket, key string, err error) {
	if (os.Getenv("AWS_ACCESS_KEY_ID") == "") != (os.Getenv("AWS_SECRET_ACCESS_KEY") == "") {
		return nil, "", errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; " +
			"set both, or neither")
	}
	config, err := awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithDefaultRegion(defaultRegion), awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, "", fmt.Errorf("reading the AWS settings: %w; check AWS_PROFILE and the AWS config files", err)
	}
	b = &bucket{}
	b.name, key = splitAddress(address)
	options := &minio.Options{MaxRetries: 5, Creds: credentials.New(provider{ctx, config.Credentials})}
	if _, err := config.Credentials.Retrieve(ctx); err != nil {
		b.isAnonymous = aws.IsCredentialsProvider(config.Credentials, (*ec2rolecreds.Provider)(nil)) &&
			os.Getenv("AWS_PROFILE") == ""
		if !b.isAnonymous {
			return nil, "", fmt.Errorf("getting the AWS credentials: %w; log in again, or check the profile", err)
		}
		options.Creds = credentials.NewStaticV4("", "", "")
	}

	custom := endpointOf(ctx, config)
	if custom != "" {
		// Amazon's own service is asked for the region of each bucket.
		options.Region = config.Region
	}
	endpoint, err := url.Parse(cmp.Or(custom, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, "", errors.New("AWS_ENDPOINT_URL is not a URL like https://HOST:PORT")
	}
	options.Secure = endpoint.Scheme != "http"
	options.Transport, err = newTransport(options.Secure)
	if err != nil {
		return nil, "", err
	}
	b.client, err = minio.New(endpoint.Host, options)
	return b, key, err
}

const defaultRegion = "us-east-1"

// endpointOf is "" for Amazon's own. As in AWS's tools, the environment comes before the profile.
func endpointOf(ctx context.Context, config aws.Config) string {
	type serviceEndpoints interface {
		GetServiceBaseEndpoint(ctx context.Context, service string) (string, bool, error)
	}
	endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	for _, source := range config.ConfigSources {
		if services, ok := source.(serviceEndpoints); ok && endpoint == "" {
			endpoint, _, _ = services.GetServiceBaseEndpoint(ctx, "S3")
		}
	}
	return cmp.Or(endpoint, aws.ToString(config.BaseEndpoint))
}

// provider gives the S3 client the SDK's credentials, which renew themselves.
type provider struct {
	ctx context.Context //nolint:containedctx // The client passes none.
	aws.CredentialsProvider
}

func (p provider) Retrieve() (credentials.Value, error) {
	keys, err := p.CredentialsProvider.Retrieve(p.ctx)
	return credentials.Value{
		AccessKeyID:     keys.AccessKeyID,
		SecretAccessKey: keys.SecretAccessKey,
		SessionToken:    keys.SessionToken,
		SignerType:      credentials.SignatureV4,
	}, err
}

func (p provider) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return p.Retrieve()
}

func (p provider) IsExpired() bool { return true }

// explain says what to check after a refusal.
func (b *bucket) explain(err error) error {
	if b.isAnonymous {
		return fmt.Errorf("%w; no AWS credentials were found, so the request had none; "+
			"check the bucket, AWS_ENDPOINT_URL and the AWS keys", err)
	}
	return fmt.Errorf("%w; check the bucket, AWS_ENDPOINT_URL and the AWS keys", err)
}
