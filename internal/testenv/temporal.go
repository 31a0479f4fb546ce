package testenv

import (
	"net"
	"os"
	"os/exec"
	"testing"
)

// Temporal is a Temporal development server that lasts as long as its test. It keeps its workflows when it is stopped.
type Temporal struct {
	*server
	program string
}

// NewTemporal returns a server that is not started yet, and will have the namespace default.
func NewTemporal(t testing.TB) *Temporal {
	t.Helper()
	s := &Temporal{program: Program(t, "temporal"), server: newServer(t, os.Kill)}
	s.command = func() *exec.Cmd {
		return s.cli("server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", s.port, "--db-filename", "temporal.db",
			"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF", "--log-level", "error")
	}
	s.answers = func() bool {
		conn, err := net.Dial("tcp", s.Address())
		if err != nil {
			return false
		}
		_ = conn.Close()
		return s.cli("operator", "namespace", "describe", "--namespace", "default", "--address", s.Address()).Run() == nil
	}
	return s
}

// StartTemporal is NewTemporal and Start.
func StartTemporal(t testing.TB) *Temporal {
	t.Helper()
	s := NewTemporal(t)
	s.Start()
	return s
}

// cli has none of the user's own settings, which may name another server.
func (s *Temporal) cli(arguments ...string) *exec.Cmd {
	command := exec.Command(s.program, arguments...)
	command.Env = []string{"HOME=" + s.dir}
	return command
}

// Ask runs a command of Temporal's own against the server, and returns what it prints.
func (s *Temporal) Ask(t testing.TB, arguments ...string) string {
	t.Helper()
	out, err := s.cli(append(arguments, "--address", s.Address())...).CombinedOutput()
	if err != nil {
		t.Fatalf("temporal %v: %v\n%s", arguments, err, out)
	}
	return string(out)
}
