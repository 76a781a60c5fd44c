package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
)

// bucket is one in S3, and the way to it.
type bucket struct {
	client *s3.Client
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
		awsconfig.WithDefaultRegion("us-east-1"), awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, "", fmt.Errorf("reading the AWS settings: %w; check AWS_PROFILE and the AWS config files", err)
	}
	b = &bucket{}
	b.name, key = splitAddress(address)
	if _, err := config.Credentials.Retrieve(ctx); err != nil {
		b.isAnonymous = aws.IsCredentialsProvider(config.Credentials, (*ec2rolecreds.Provider)(nil)) &&
			os.Getenv("AWS_PROFILE") == ""
		if !b.isAnonymous {
			return nil, "", fmt.Errorf("getting the AWS credentials: %w; log in again, or check the profile", err)
		}
		config.Credentials = aws.AnonymousCredentials{}
	}
	config.HTTPClient = watched(config.HTTPClient)
	b.client = s3.NewFromConfig(config, forAnyService)
	if b.client.Options().BaseEndpoint == nil {
		config.Region = cmp.Or(b.region(ctx), config.Region)
		b.client = s3.NewFromConfig(config, forAnyService)
	}
	return b, key, nil
}

// forAnyService leaves out what only Amazon's own is sure to have: a host name for each bucket, and new checksums.
func forAnyService(options *s3.Options) {
	options.UsePathStyle = options.BaseEndpoint != nil
	options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
}

// region is "" if Amazon does not tell. It tells in a refusal too.
func (b *bucket) region(ctx context.Context) string {
	head, err := b.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &b.name})
	if err == nil {
		return aws.ToString(head.BucketRegion)
	}
	if refusal, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return refusal.Response.Header.Get("X-Amz-Bucket-Region")
	}
	return ""
}

// explain says what to check after a refusal.
func (b *bucket) explain(err error) error {
	if b.isAnonymous {
		return fmt.Errorf("%w; no AWS credentials were found, so the request had none; "+
			"check the bucket, AWS_ENDPOINT_URL and the AWS keys", err)
	}
	return fmt.Errorf("%w; check the bucket, AWS_ENDPOINT_URL and the AWS keys", err)
}
