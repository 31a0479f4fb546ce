package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// startWithin is how long a server may take to answer on a loaded machine.
const startWithin = 90 * time.Second

// server is a real server on loopback, which can be stopped and started again with its data.
type server struct {
	t    testing.TB
	dir  string
	port string
	// command makes the server's process, and answers says whether it is up.
	command func() *exec.Cmd
	answers func() bool
	// crash is the signal that ends it with no chance to tidy up.
	crash os.Signal

	process *os.Process
	exited  chan struct{}
}

func newServer(t testing.TB, crash os.Signal) *server {
	t.Helper()
	// The test's own folder is out of another user's reach.
	dir, err := os.MkdirTemp("", "glovebox-server-")
	if err != nil {
		t.Fatal(err)
	}
	s := &server{t: t, dir: dir, port: FreePort(t), crash: crash}
	t.Cleanup(func() {
		s.Stop()
		_ = os.RemoveAll(dir)
	})
	return s
}

// FreePort returns a port of 127.0.0.1 that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// Address returns the server's host and port.
func (s *server) Address() string { return "127.0.0.1:" + s.port }

// Start starts the server, and waits until it answers.
func (s *server) Start() {
	s.t.Helper()
	logFile := filepath.Join(s.dir, "log")
	for began := time.Now(); s.process == nil || !s.answers(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > startWithin {
			log, _ := os.ReadFile(logFile)
			s.t.Fatalf("the server at %s did not start:\n%s", s.Address(), log[max(0, len(log)-2000):])
		}
		if s.process != nil {
			select {
			case <-s.exited:
				// A client's socket, or a child of the last start, may have held its port for a moment.
			default:
				continue
			}
		}
		s.launch(logFile)
	}
}

func (s *server) launch(logFile string) {
	log, err := os.Create(logFile)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	command, exited := s.command(), make(chan struct{})
	command.Dir, command.Stdout, command.Stderr = s.dir, log, log
	dieWithTest(command)
	if err := command.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.process, s.exited = command.Process, exited
	go func() {
		_ = command.Wait() // It is ended by a signal.
		close(exited)
	}()
}

// Stop ends the server as a crash would, and waits until it is gone.
func (s *server) Stop() {
	if s.process != nil {
		if s.process.Signal(s.crash) != nil {
			_ = s.process.Kill()
		}
		<-s.exited
		s.process = nil
	}
}
