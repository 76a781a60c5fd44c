package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"

	"github.com/volley-inference/volley/internal/testkit"
)

// Postgres is a server, which can be stopped and started again.
type Postgres struct {
	*Process
	URL, Address string
	// programs is a pattern for their place in the folder.
	folder, programs string
}

const nobody = 65534

// StartPostgres makes a database cluster of its own.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	return startPostgres(t, "debian", "usr/lib/postgresql/*/bin", "usr/lib/postgresql", "usr/share/postgresql")
}

// StartPgvector is StartPostgres with a newer server, which has that extension.
func StartPgvector(t testing.TB) *Postgres {
	t.Helper()
	return startPostgres(t, "pgvector", "bin", "bin", "lib", "share")
}

func startPostgres(t testing.TB, tool, programs string, parts ...string) *Postgres {
	t.Helper()
	// The parent of t.TempDir is closed to other users.
	folder, err := os.MkdirTemp("", "volley-postgres-")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	if os.Geteuid() == 0 {
		testkit.Must(t, os.Chown(folder, nobody, nobody))
	}
	p := &Postgres{Address: FreeAddress(t), folder: folder, programs: programs}
	p.URL = "postgres://volley@" + p.Address + "/postgres?sslmode=disable"
	// So may be the checkout, and with it the programs.
	unpack := Command("cp", slices.Concat([]string{"-r", "--parents"}, parts, []string{folder})...)
	unpack.Dir = Tool(t, tool)
	Run(t, unpack).Want(t, 0)
	Run(t, p.command("initdb", "-U", "volley", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")).Want(t, 0)
	p.Restart(t)
	return p
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	programs, _ := filepath.Glob(filepath.Join(p.folder, p.programs, program))
	return p.notAsRoot(strings.Join(programs, ""), append(args, "-D", filepath.Join(p.folder, "data"))...)
}

// notAsRoot runs as nobody under root, which PostgreSQL refuses to be.
func (p *Postgres) notAsRoot(program string, args ...string) *exec.Cmd {
	command := Command(program, args...)
	command.Dir = p.folder
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return command
}

// Restart starts the server on the data that it had.
func (p *Postgres) Restart(t testing.TB) {
	t.Helper()
	p.Process = Start(t, p.command("postgres", "-h", "127.0.0.1", "-p", Port(p.Address), "-k", "", "-c", "jit=off"))
	t.Cleanup(p.Crash)
	p.Await(t, "ready to accept connections")
}

// StartBouncer returns the address of a PgBouncer before the server, which pools by
// transaction and asks for the password.
func (p *Postgres) StartBouncer(t testing.TB, password string) string {
	t.Helper()
	address := FreeAddress(t)
	settings := fmt.Sprintf("[databases]\npostgres = host=127.0.0.1 port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"+
		"listen_port = %s\nunix_socket_dir =\npool_mode = transaction\nauth_type = md5\nauth_file = users\n",
		Port(p.Address), Port(address))
	for name, content := range map[string]string{"bouncer.ini": settings, "users": `"volley" "` + password + `"`} {
		testkit.Must(t, os.WriteFile(filepath.Join(p.folder, name), []byte(content), 0o644))
	}
	Run(t, Command("cp", "-r", Tool(t, "pgbouncer"), p.folder)).Want(t, 0)
	command := p.notAsRoot(filepath.Join(p.folder, "pgbouncer/usr/sbin/pgbouncer"), "bouncer.ini")
	libraries, _ := filepath.Glob(filepath.Join(p.folder, "pgbouncer/usr/lib/*"))
	command.Env = append(command.Env, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	Start(t, command).Await(t, "process up")
	return address
}

// Crash ends the server and its children with no checkpoint.
func (p *Postgres) Crash() {
	_ = p.Process.Process.Signal(syscall.SIGQUIT)
	p.Exit()
}

// Query returns the first column of each row, as text.
func (p *Postgres) Query(t testing.TB, sql string) []string {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), p.URL)
	testkit.Must(t, err)
	defer func() { _ = conn.Close(context.Background()) }()
	rows, _ := conn.Query(context.Background(), sql)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	testkit.Must(t, err)
	return texts
}

// S3 is SeaweedFS with the bucket "bucket", which can be killed and started again.
type S3 struct {
	*Process
	client *s3.Client
	// Env has the variables that reach it, and nothing else.
	Env  []string
	args []string
}

// StartS3 gives every listener a port of its own on loopback.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	const key, secret = "volley", "volley-secret"
	address := FreeAddress(t)
	folder := t.TempDir()
	users := fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],`+
		`"actions":["Admin","Read","Write","List"]}]}`, key, secret)
	s := &S3{
		Env: []string{
			"AWS_ENDPOINT_URL=http://" + address, "AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secret,
			"AWS_REGION=us-east-1",
		},
		args: []string{
			"-logtostderr", "server", "-dir=" + folder, "-ip=127.0.0.1", "-master.telemetry=false",
			"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
			"-s3", "-s3.port=" + Port(address), "-s3.port.iceberg=0",
			"-s3.config=" + testkit.WriteFile(t, "s3.json", users),
			"-s3.localSocket=" + filepath.Join(folder, "s"), "-filer.localSocket=" + filepath.Join(folder, "f"),
		},
	}
	for _, port := range []string{
		"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
		"s3.port.grpc",
	} {
		s.args = append(s.args, "-"+port+"="+Port(FreeAddress(t)))
	}
	s.client = s3.New(s3.Options{
		BaseEndpoint:     new("http://" + address),
		UsePathStyle:     true,
		Credentials:      credentials.NewStaticCredentialsProvider(key, secret, ""),
		Region:           "us-east-1",
		RetryMaxAttempts: 1,
	})
	s.Restart(t)
	return s
}

// Restart starts the server on the data that it had.
func (s *S3) Restart(t testing.TB) {
	t.Helper()
	s.Process = Start(t, Command(Tool(t, "s3/bin/weed"), s.args...))
	s.Until(t, "S3 takes an object", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _ = s.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new("bucket")})
		return s.Put(ctx, "ready", []byte("1")) == nil
	})
}

// Put stores an object in the bucket.
func (s *S3) Put(ctx context.Context, key string, data []byte) error {
	_, err := s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: new("bucket"), Key: &key, Body: bytes.NewReader(data)})
	return err
}

// Download copies the objects below a prefix into a new folder.
func (s *S3) Download(t testing.TB, prefix string) string {
	t.Helper()
	folder := t.TempDir()
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: new("bucket"), Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		testkit.Must(t, err)
		for _, listed := range page.Contents {
			object, err := s.client.GetObject(context.Background(), &s3.GetObjectInput{
				Bucket: page.Name,
				Key:    listed.Key,
			})
			testkit.Must(t, err)
			data, err := io.ReadAll(object.Body)
			testkit.Must(t, errors.Join(err, object.Body.Close()))
			testkit.Must(t, os.WriteFile(filepath.Join(folder, filepath.Base(*listed.Key)), data, 0o644))
		}
	}
	return folder
}
