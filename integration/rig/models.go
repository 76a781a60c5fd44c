package rig

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

// ModelServer is a running MLServer or Triton, with the models of integration/models.
type ModelServer struct {
	HTTP, GRPC string
	// Folder is its model repository.
	Folder string
}

// Args are what the scripts take to reach the server.
func (s ModelServer) Args() []string { return []string{s.HTTP, s.GRPC, s.Folder} }

var (
	serversMu sync.Mutex
	servers   = map[string]ModelServer{}
)

// shared starts a server once for all tests. command also fills its folder.
func shared(t testing.TB, name string, command func(ModelServer) *Process) ModelServer {
	t.Helper()
	serversMu.Lock()
	defer serversMu.Unlock()
	if s, running := servers[name]; running {
		return s
	}
	s := ModelServer{FreeAddress(t), FreeAddress(t), filepath.Join(Shared, name)}
	testkit.Must(t, os.MkdirAll(s.Folder, 0o750))
	s.awaitReady(t, command(s))
	servers[name] = s
	return s
}

// MLServer runs the one that is installed under that name.
func MLServer(t testing.TB, name string) ModelServer {
	t.Helper()
	return shared(t, name, func(s ModelServer) *Process {
		Run(t, Command(Tool(t, name+"/bin/python"), "-B", Path("integration", "models", "mlserver_repository.py"),
			s.Folder)).Want(t, 0)
		command := Command(Tool(t, name+"/bin/mlserver"), "start", s.Folder)
		command.Dir = s.Folder
		command.Env = append(command.Env, "MLSERVER_HOST=127.0.0.1", "MLSERVER_HTTP_PORT="+Port(s.HTTP),
			"MLSERVER_GRPC_PORT="+Port(s.GRPC),
			"PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH="+Path("integration", "models"))
		server := StartShared(t, command)
		// It says that it is ready before it has begun to load.
		models, _ := filepath.Glob(filepath.Join(s.Folder, "*", "model-settings.json"))
		for _, settings := range models {
			server.Await(t, fmt.Sprintf("Loaded model '%s'", filepath.Base(filepath.Dir(settings))))
		}
		return server
	})
}

// Triton watches its folder for new versions.
func Triton(t testing.TB) ModelServer {
	t.Helper()
	return shared(t, "triton", func(s ModelServer) *Process {
		Python(t, Path("integration", "models", "triton_repository.py"), s.Folder)
		return StartShared(t, s.triton(t))
	})
}

// OwnTriton is for a test that stops it. Each call of start runs it anew, with that one model.
func OwnTriton(t testing.TB, name string) (s ModelServer, start func() *Process) {
	t.Helper()
	s = ModelServer{FreeAddress(t), FreeAddress(t), t.TempDir()}
	Python(t, Path("integration", "models", "triton_repository.py"), s.Folder, name)
	return s, func() *Process {
		server := Start(t, s.triton(t))
		s.awaitReady(t, server)
		return server
	}
}

func (s ModelServer) awaitReady(t testing.TB, server *Process) {
	server.Until(t, "the server is ready", func() bool {
		status, _ := Get("http://" + s.HTTP + "/v2/health/ready")
		return status == http.StatusOK
	})
}

func (s ModelServer) triton(t testing.TB) *exec.Cmd {
	packages := Tool(t, "triton/lib/python3.11/site-packages")
	home := filepath.Join(packages, "pytriton", "tritonserver")
	command := Command(filepath.Join(home, "bin", "tritonserver"),
		"--model-repository="+s.Folder, "--backend-directory="+filepath.Join(home, "backends"),
		"--model-control-mode=poll", "--repository-poll-secs=1",
		"--http-address=127.0.0.1", "--http-port="+Port(s.HTTP),
		"--grpc-address=127.0.0.1", "--grpc-port="+Port(s.GRPC),
		"--allow-metrics=false", "--exit-timeout-secs=5")
	command.Env = append(command.Env, "PYTHONPATH="+packages, "PYTHONDONTWRITEBYTECODE=1", "OPENBLAS_NUM_THREADS=1",
		"PATH="+Tool(t, "triton/bin")+":"+os.Getenv("PATH"),
		"LD_LIBRARY_PATH="+filepath.Join(packages, "nvidia_pytriton.libs"))
	return command
}
