package jail

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// reportFD carries the stage's reports, and closes when the program starts.
	reportFD = 4
	// pidNamespaceFD is where a template finds its own PID namespace.
	pidNamespaceFD = 63
)

// stage is a process on its way into the walls.
type stage struct {
	Walls   Walls
	Command Command

	// binary is this program, opened while it could still be reached.
	binary int
	// inPlace is true when this process goes on as the guest, which saves starting the binary a second time.
	inPlace bool
}

// stageReport is empty when the walls stand.
type stageReport struct {
	Failure string
	Errno   syscall.Errno
}

func (r stageReport) Error() string { return r.Failure }
func (r stageReport) Unwrap() error { return r.Errno }

// Main raises the walls and becomes the confined program, if this process was
// started for that. It returns if it was not, or if the program is this binary.
func Main() {
	if len(os.Args) == 2 && os.Args[0] == wardenName {
		keepWatch(os.Args[1])
	}
	if len(os.Args) != 1 || os.Args[0] != stageName {
		return
	}
	// Most walls belong to a thread, and pass to the program that this thread starts.
	runtime.LockOSThread()
	var s stage
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"reading the orders", s.readOrders},
		{"tying the process to its host", s.dieWithHost},
		{"choosing how to start", s.chooseStart},
		{"building the root", s.buildRoot},
		{"entering the scratch folder", s.enterScratch},
		{"dropping privileges", s.dropPrivileges},
		{"applying Landlock", s.applyLandlock},
		{"setting rlimits", s.applyRlimits},
		{"applying seccomp", s.applySeccomp},
		{"starting the program", s.become},
	} {
		if err := step.do(); err != nil {
			errno, _ := errors.AsType[syscall.Errno](err)
			report(stageReport{Failure: fmt.Sprintf("%s: %v", step.name, err), Errno: errno})
			unix.Exit(1)
		}
	}
	runtime.UnlockOSThread()
}

func report(r stageReport) {
	text, _ := json.Marshal(r)
	_, _ = unix.Write(reportFD, text) // The host takes silence as failure.
}

func (s *stage) readOrders() error {
	unix.CloseOnExec(reportFD)
	// Whatever the host itself inherited without close-on-exec would lead out of the walls.
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		fd := int(number(entry.Name()))
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > reportFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
	return json.Unmarshal([]byte(os.Getenv(stageVariable)), s)
}

func (s *stage) dieWithHost() error {
	// A template sees its socket close, and ends its forks' children before it exits.
	if s.Command.Template && !s.Walls.Namespaces {
		return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
}

func (s *stage) chooseStart() (err error) {
	if !s.Command.Self {
		return nil
	}
	// Go reaches its other threads by signals. It will not with cgo, and the first Landlock to scope signals blocks them.
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_GETPID, 0, 0, 0); errno == 0 && s.Walls.Landlock != landlockScopes {
		s.inPlace = true
		return nil
	}
	// This works even after an upgrade has replaced the file.
	s.binary, err = unix.Open("/proc/self/exe", unix.O_PATH|unix.O_CLOEXEC, 0)
	return err
}

// confine makes a system call on every thread that the guest will have.
//
//go:uintptrescapes
func (s *stage) confine(call, a1, a2 uintptr) error {
	var errno syscall.Errno
	if s.inPlace {
		_, _, errno = syscall.AllThreadsSyscall6(call, a1, a2, 0, 0, 0, 0)
	} else {
		_, _, errno = syscall.RawSyscall6(call, a1, a2, 0, 0, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

func (s *stage) scratch() string { return s.Walls.scratch(s.Command) }

func (s *stage) enterScratch() error {
	if s.Walls.Namespaces && !s.Command.Template {
		if err := unix.Mount("tmpfs", scratchMount, "tmpfs", scratchFlags, scratchOptions(s.Command.Policy)); err != nil {
			return err
		}
	}
	return unix.Chdir(s.scratch())
}

// mountsForForks is true of a template that gives each fork namespaces of its own.
func (s *stage) mountsForForks() bool { return s.Command.Template && s.Walls.Namespaces }

func (s *stage) dropPrivileges() error {
	if err := s.confine(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1); err != nil || s.mountsForForks() {
		return err
	}
	var none [2]unix.CapUserData
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	return s.confine(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)))
}

func (s *stage) applyLandlock() error {
	// Landlock forbids mounting, so such a template leaves it to its forks.
	if s.Walls.Landlock == 0 || s.mountsForForks() {
		return nil
	}
	set, err := s.Walls.ruleset(s.Command.Policy).open(s.scratch(), s.binary)
	if err != nil {
		return err
	}
	defer unix.Close(int(set))
	return s.confine(unix.SYS_LANDLOCK_RESTRICT_SELF, set, 0)
}

func (s *stage) applyRlimits() error {
	if s.Command.Template {
		return nil // Each fork sets its own.
	}
	return setRlimits(s.Command.Policy)
}

func (s *stage) applySeccomp() error {
	needs := needs{children: s.Command.Policy.Children, starts: true, template: s.Command.Template, pid: uint32(os.Getpid())}
	return install(compile(s.Walls.syscalls(needs)))
}

func (s *stage) become() error {
	c := s.Command
	if len(c.Argv) == 0 {
		report(stageReport{})
		unix.Exit(0)
	}
	if s.inPlace {
		report(stageReport{})
		return unix.Close(reportFD)
	}
	argv, err := syscall.SlicePtrFromStrings(c.Argv)
	if err != nil {
		return err
	}
	env, err := syscall.SlicePtrFromStrings(c.Env)
	if err != nil {
		return err
	}
	from, path, flags := unix.AT_FDCWD, argv[0], 0
	if c.Self {
		from, path, flags = s.binary, new(byte), unix.AT_EMPTY_PATH
	}
	report(stageReport{})
	_, _, errno := unix.RawSyscall6(unix.SYS_EXECVEAT, uintptr(from), uintptr(unsafe.Pointer(path)),
		uintptr(unsafe.Pointer(&argv[0])), uintptr(unsafe.Pointer(&env[0])), uintptr(flags), 0)
	return fmt.Errorf("%s: %w", c.Argv[0], errno)
}

// Seal takes away the right to start programs, which a guest that is this
// binary needed only to be started.
func Seal() error {
	return install(compile(table{otherwise: allow, rules: always(refuse, unix.SYS_EXECVE, unix.SYS_EXECVEAT)}))
}
