package jail

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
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
}

// stageReport is empty when the walls stand.
type stageReport struct {
	Failure string
	Errno   syscall.Errno
}

func (r stageReport) Error() string { return r.Failure }
func (r stageReport) Unwrap() error { return r.Errno }

// Main raises the walls and becomes the confined program, if this process was
// started for that. Otherwise it returns at once.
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
		{"opening the binary", s.openBinary},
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
			break
		}
	}
	unix.Exit(1)
}

func report(r stageReport) {
	text, _ := json.Marshal(r)
	_, _ = unix.Write(reportFD, text) // The host takes silence as failure.
}

func (s *stage) readOrders() error {
	// Whatever the host itself inherited without close-on-exec would lead out of the walls.
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		if fd := int(number(entry.Name())); fd >= reportFD {
			unix.CloseOnExec(fd)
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

// openBinary goes through /proc, which works after an upgrade has replaced the file.
func (s *stage) openBinary() (err error) {
	if s.Command.Self {
		s.binary, err = unix.Open("/proc/self/exe", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	return err
}

func (s *stage) scratch() string {
	if s.Walls.Namespaces {
		return scratchMount
	}
	return s.Command.Scratch
}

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
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil || s.mountsForForks() {
		return err
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

func (s *stage) applyLandlock() error {
	// Landlock forbids mounting, so such a template leaves it to its forks.
	if s.Walls.Landlock == 0 || s.mountsForForks() {
		return nil
	}
	return s.Walls.ruleset(s.Command.Policy).apply(s.scratch(), s.binary)
}

func (s *stage) applyRlimits() error {
	if s.Command.Template {
		return nil // Each fork sets its own.
	}
	return setRlimits(s.Command.Policy)
}

func (s *stage) applySeccomp() error {
	needs := needs{children: s.Command.Policy.Children, starts: true, template: s.Command.Template, pid: uint32(os.Getpid())}
	return install(compile(s.Walls.syscalls(needs)), 0)
}

func (s *stage) become() error {
	c := s.Command
	if len(c.Argv) == 0 {
		report(stageReport{})
		return nil
	}
	if c.Self {
		c.Env = append(c.Env, nameVariable+"="+c.Argv[0])
	}
	argv, err := syscall.SlicePtrFromStrings(c.Argv)
	if err != nil {
		return err
	}
	env, err := syscall.SlicePtrFromStrings(slices.Concat(c.Env, []string{"HOME=" + s.scratch(), "TMPDIR=" + s.scratch()}))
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
// binary needed only to be started. It covers every thread.
func Seal() error {
	return install(compile(table{otherwise: allow, rules: always(refuse, unix.SYS_EXECVE, unix.SYS_EXECVEAT)}),
		unix.SECCOMP_FILTER_FLAG_TSYNC)
}
