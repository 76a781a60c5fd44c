// Package rig runs the built worker, and the real programs around it, for tests.
package rig

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
)

var (
	// Binary is the worker, which Main builds.
	Binary string
	// Shared is a folder that lasts for all tests of the package.
	Shared string
)

// Path joins a path below the repository's root.
func Path(parts ...string) string {
	return filepath.Join(append([]string{root()}, parts...)...)
}

var root = sync.OnceValue(func() string {
	file, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(err)
	}
	return filepath.Dir(string(file))
})

// Main builds the worker, and runs so many tests at once.
func Main(m *testing.M, parallel int) {
	var err error
	Shared, err = os.MkdirTemp("", "volley-test-")
	if err != nil {
		panic(err)
	}
	Binary = filepath.Join(Shared, "worker")
	build := exec.Command("go",
		slices.Concat([]string{"build", "-o", Binary}, instrument(), []string{"./cmd/worker"})...)
	build.Dir = Path()
	build.Stderr = os.Stderr
	code := 1
	if build.Run() == nil && flag.Set("test.parallel", strconv.Itoa(parallel)) == nil {
		code = m.Run()
	}
	for _, stop := range slices.Backward(atExit) {
		stop()
	}
	if reportRaces() {
		code = 1
	}
	_ = os.RemoveAll(Shared)
	os.Exit(code)
}

// Tool is the path of something that integration/install.sh installs.
func Tool(t testing.TB, path string) string {
	t.Helper()
	if !Installed(path) {
		t.Fatalf("%s is missing; run integration/install.sh", toolPath(path))
	}
	return toolPath(path)
}

// Installed reports whether a tool is there.
func Installed(path string) bool {
	_, err := os.Stat(toolPath(path))
	return err == nil
}

func toolPath(path string) string {
	return filepath.Join(cmp.Or(os.Getenv("VOLLEY_TOOLS"), Path(".tools")), path)
}

// Command makes a command that sees none of the caller's own settings.
func Command(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	// The environments are installed uncompiled, so Python starts five times faster once it has cached its bytecode.
	command.Env = slices.DeleteFunc(os.Environ(),
		regexp.MustCompile(`(?i)^(VOLLEY_|OTEL_|AWS_|PG|PYTHONDONTWRITE|\w+_proxy=)`).MatchString)
	// No test may send telemetry, ask a cloud for the machine's role, or read its user's AWS settings.
	command.Env = append(command.Env, "MLFLOW_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=true",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	return command
}

// Worker makes a command of the worker.
func Worker(args ...string) *exec.Cmd { return Command(Binary, args...) }

// Outcome is how a program ended.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run waits for a command, whatever its exit status.
func Run(t testing.TB, command *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout = &stdout
	command.Stderr = &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Want ends the test unless the exit status is code and the parts are in stderr.
func (o Outcome) Want(t testing.TB, code int, parts ...string) Outcome {
	t.Helper()
	if o.Code != code || strings.Contains(o.Stderr, "goroutine 1 [") {
		t.Fatalf("exit status %d, want %d\n%.3000s\n%.6000s", o.Code, code, o.Stdout, o.Stderr)
	}
	testkit.WantText(t, o.Stderr, parts...)
	return o
}

// Succeed runs the worker, which has to exit 0, and returns its standard output.
func Succeed(t testing.TB, args ...string) string {
	t.Helper()
	return Run(t, Worker(args...)).Want(t, 0).Stdout
}

// Python runs a script, which has to exit 0, and returns its standard output.
func Python(t testing.TB, args ...string) string {
	t.Helper()
	return PythonIn(t, "python", args...)
}

// PythonIn is Python in the environment of that name.
func PythonIn(t testing.TB, environment string, args ...string) string {
	t.Helper()
	command := Command(Tool(t, environment+"/bin/python"), args...)
	command.Env = append(command.Env, "WORKER="+Binary)
	return Run(t, command).Want(t, 0).Stdout
}

// Process is a program in the background.
type Process struct {
	*exec.Cmd
	Log   testkit.Buffer
	ended chan struct{}
}

var atExit []func()

// Start runs a command until the test ends.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := launch(t, command)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			log := p.Log.String()
			t.Logf("%s:\n%s", filepath.Base(p.Path), log[max(0, len(log)-4000):])
		}
	})
	return p
}

// StartShared runs a command until all tests have ended. It is not for concurrent use.
func StartShared(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := launch(t, command)
	atExit = append(atExit, func() {
		// Triton leaves its shared memory behind if it is killed.
		_ = p.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(10*time.Second, p.Kill).Stop()
		p.Exit()
	})
	return p
}

func launch(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: command, ended: make(chan struct{})}
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	// A group of its own lets Kill reach its children, and nothing else.
	command.SysProcAttr.Setpgid = true
	command.Stdout = cmp.Or[io.Writer](command.Stdout, &p.Log)
	command.Stderr = &p.Log
	// A child in a group of its own may keep the pipes open.
	command.WaitDelay = 5 * time.Second
	testkit.Must(t, command.Start())
	go func() { _ = command.Wait(); close(p.ended) }()
	return p
}

// Ended reports whether the program has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Until waits for a condition, and ends the test if the program exits first.
func (p *Process) Until(t testing.TB, what string, done func() bool) {
	t.Helper()
	testkit.Eventually(t, what, func() bool {
		ended := p.Ended()
		if done() {
			return true
		}
		if ended {
			t.Fatalf("%s exited before %s:\n%s", filepath.Base(p.Path), what, p.Log.String())
		}
		return false
	})
}

// Await waits for a pattern in the output, and returns its last group.
func (p *Process) Await(t testing.TB, pattern string) string {
	t.Helper()
	var match []string
	expression := regexp.MustCompile(pattern)
	p.Until(t, pattern, func() bool { match = expression.FindStringSubmatch(p.Log.String()); return match != nil })
	return match[len(match)-1]
}

// Kill is kill -9.
func (p *Process) Kill() {
	if !p.Ended() {
		_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
	}
	<-p.ended
}

// Exit waits for the end, and returns the exit status.
func (p *Process) Exit() int {
	<-p.ended
	return p.ProcessState.ExitCode()
}

// Terminate sends SIGTERM, after which the program has to exit 0.
func (p *Process) Terminate(t testing.TB) {
	t.Helper()
	testkit.Must(t, p.Process.Signal(syscall.SIGTERM))
	testkit.Eventually(t, "the exit", p.Ended)
	testkit.Equal(t, "exit status after SIGTERM", p.Exit(), 0)
}

// PeakMB is the most memory that a running program has had, on Linux, and else 0.
func (p *Process) PeakMB() float64 { return statusMB(p.Process.Pid, "VmHWM:") }

// MappedMB is the part of its memory that is pages of files, such as its binary.
func (p *Process) MappedMB() float64 { return statusMB(p.Process.Pid, "RssFile:") }

// CPUSeconds is what all its threads have used so far, in the kernel too.
func (p *Process) CPUSeconds() (seconds float64) {
	const userField, ticksPerSecond = 11, 100
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	_, afterName, _ := strings.Cut(string(text), ") ")
	fields := strings.Fields(afterName)
	for i := userField; i < min(userField+2, len(fields)); i++ {
		ticks, _ := strconv.ParseFloat(fields[i], 64)
		seconds += ticks / ticksPerSecond
	}
	return seconds
}

// ChildrenPeakMB adds up the PeakMB of the processes that it has started.
func (p *Process) ChildrenPeakMB() (sum float64) {
	all, _ := os.ReadDir("/proc")
	for _, entry := range all {
		id, _ := strconv.Atoi(entry.Name())
		if int(status(id, "PPid:")) == p.Process.Pid {
			sum += statusMB(id, "VmHWM:")
		}
	}
	return sum
}

func statusMB(id int, key string) float64 { return status(id, key) * 1024 / 1e6 }

func status(id int, key string) (value float64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", id))
	_, rest, _ := strings.Cut(string(text), key)
	_, _ = fmt.Sscan(rest, &value)
	return value
}
