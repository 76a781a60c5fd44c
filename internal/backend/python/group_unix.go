//go:build unix

package python

import (
	"os/exec"
	"syscall"
)

// startInGroup keeps a terminal's Ctrl-C from the process, so that the worker can drain.
func startInGroup(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command.Start()
}

// killGroup ends what the process has started.
func killGroup(command *exec.Cmd) { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
