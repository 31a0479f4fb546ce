//go:build !linux

package testenv

import "os/exec"

func dieWithTest(*exec.Cmd) {}

func unprivileged(command *exec.Cmd, dir string) *exec.Cmd {
	command.Dir = dir
	return command
}
