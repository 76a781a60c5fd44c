package rig

import (
	"fmt"
	"net/http"
	"testing"
)

// Llama is llama.cpp's server, which can be killed and started again.
type Llama struct {
	*Process
	// Address is its HOST:PORT, and Ref what --model takes.
	Address, Ref string
	args         []string
}

// StartEmbeddings serves MiniLM, for texts of up to 512 tokens.
func StartEmbeddings(t testing.TB, args ...string) *Llama {
	t.Helper()
	own := []string{"--embeddings", "-c", "512", "-np", "1"}
	return startLlama(t, "all-MiniLM-L6-v2", "embeddings", append(own, args...))
}

// StartChat serves SmolLM2, with 512 tokens for each of two slots.
func StartChat(t testing.TB) *Llama {
	t.Helper()
	return startLlama(t, "SmolLM2-135M-Instruct", "chat/completions", []string{"-c", "1024", "-np", "2"})
}

func startLlama(t testing.TB, name, path string, args []string) *Llama {
	t.Helper()
	l := &Llama{Address: FreeAddress(t)}
	l.Ref = fmt.Sprintf("openai+http://%s/v1/%s?model=%s", l.Address, path, name)
	l.args = append([]string{
		"-m", Tool(t, "llama/"+name+".gguf"), "--alias", name, "--offline", "-t", "1",
		"--host", "127.0.0.1", "--port", Port(l.Address),
	}, args...)
	l.Restart(t)
	return l
}

// Restart starts the server at the address that it had.
func (l *Llama) Restart(t testing.TB) {
	t.Helper()
	l.Process = Start(t, Command(Tool(t, "llama/bin/llama-server"), l.args...))
	l.Until(t, "llama.cpp is ready", func() bool {
		status, _ := Get("http://" + l.Address + "/health")
		return status == http.StatusOK
	})
}
