package testenv

import (
	"os"
	"os/exec"
	"syscall"
)

// nobody is the user and the group that own nothing.
const nobody = 65534

// dieWithTest keeps a server from outliving a test that panics or times out.
func dieWithTest(command *exec.Cmd) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
}

// unprivileged has a command that refuses root run as nobody, with dir as its own.
func unprivileged(command *exec.Cmd, dir string) *exec.Cmd {
	if command.Dir = dir; os.Geteuid() == 0 && os.Chown(dir, nobody, nobody) == nil {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return command
}
