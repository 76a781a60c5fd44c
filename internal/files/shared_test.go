package files

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestOneObjectIsReadWithNoListingAtTheEndpointsOwnPathAndRegion(t *testing.T) {
	var credential atomic.Value
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credential.Store(r.Header.Get("Authorization"))
		if r.URL.Path != "/storage/v1/s3/bucket/in.csv" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("x\n1\n"))
	}))
	defer service.Close()
	t.Setenv("AWS_ENDPOINT_URL", service.URL+"/storage/v1/s3")
	t.Setenv("AWS_ACCESS_KEY_ID", "key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("AWS_REGION", "cn-north-1")
	found, err := Find(t.Context(), "s3://bucket/in.csv", nil)
	testkit.Must(t, err)
	file, err := found[0].Open()
	testkit.Must(t, err)
	content, err := io.ReadAll(file)
	testkit.Must(t, err)
	testkit.Equal(t, "content", string(content), "x\n1\n")
	testkit.WantText(t, credential.Load().(string), "/cn-north-1/s3/")
}

// The answer is that of SeaweedFS to a copy whose source is gone.
func TestAMoveThatAnotherWriterFinishesFirstIsDone(t *testing.T) {
	var isMoved atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Amz-Copy-Source") != "":
			isMoved.Store(true)
			w.WriteHeader(http.StatusBadRequest)
		case isMoved.Load():
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer service.Close()
	t.Setenv("AWS_ENDPOINT_URL", service.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", "key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("AWS_REGION", "us-east-1")
	folder, err := OpenShared(t.Context(), "s3://bucket/scores")
	testkit.Must(t, err)
	testkit.Must(t, folder.Move(t.Context(), "s3://bucket/scores/a.staged", "s3://bucket/scores/a"))
	testkit.Equal(t, "a copy was tried", isMoved.Load(), true)
}

// A signed address shows where a request would go, and none is sent.
func TestARegionOutsideTheMainPartitionHasItsOwnHost(t *testing.T) {
	for region, want := range map[string]string{"cn-north-1": ".amazonaws.com.cn", "us-gov-west-1": "us-gov-west-1.amazonaws.com"} {
		options := s3.Options{Region: region}
		forAnyService(&options)
		request, err := s3.NewPresignClient(s3.New(options, func(o *s3.Options) {
			o.Credentials = credentials.NewStaticCredentialsProvider("key", "secret", "")
		})).PresignGetObject(t.Context(), &s3.GetObjectInput{Bucket: new("bucket"), Key: new("in.csv")})
		testkit.Must(t, err)
		testkit.WantText(t, request.URL, want+"/in.csv")
	}
}

func TestOnlyOneWriterReplacesWhatBothHaveRead(t *testing.T) {
	name := filepath.Join(t.TempDir(), "new", "ledger")
	for _, content := range []string{"first", "second"} {
		_, stamp, err := disk{}.Read(t.Context(), name)
		testkit.Must(t, err)
		testkit.Must(t, disk{}.Replace(t.Context(), name, stamp, []byte(content)))
		testkit.Equal(t, "the other", disk{}.Replace(t.Context(), name, stamp, []byte("other")), ErrReplaced)
		testkit.Equal(t, "content", string(testkit.ReadFile(t, name)), content)
	}
}
