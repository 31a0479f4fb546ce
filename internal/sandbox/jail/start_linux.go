package jail

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/run"
)

// insideID is a guest's user and group in its namespace. It is not 0, so
// starting a program gives no capability back.
const insideID = 1000

// Start runs c inside the walls, and returns once they stand.
func (w Walls) Start(c Command) (*Process, error) {
	if w == (Walls{}) {
		return nil, run.Errorf(run.Internal, "no script can run without a file wall")
	}
	if c.Policy.Children && !w.ConfinesChildren() {
		return nil, run.Errorf(run.Internal, "child processes cannot be confined on this machine")
	}
	return w.start(c)
}

// start runs this binary as the stage, which raises the walls and then becomes the program.
func (w Walls) start(c Command) (*Process, error) {
	c.Env = append(slices.Clone(c.Env), "HOME="+w.scratch(c), "TMPDIR="+w.scratch(c))
	if c.Self {
		// Without this setting, Go keeps a file of the host's cgroup open.
		c.Env = append(c.Env, nameVariable+"="+c.Argv[0], "GODEBUG=containermaxprocs=0")
	}
	orders, err := json.Marshal(stage{Walls: w, Command: c})
	if err != nil {
		return nil, err
	}
	report, reportEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer report.Close()
	command := &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        []string{stageName},
		Env:         append([]string{stageVariable + "=" + string(orders)}, c.Env...),
		ExtraFiles:  []*os.File{c.Ends.Socket, reportEnd},
		SysProcAttr: w.attributes(),
	}
	if c.Ends.Stdout != nil {
		command.Stdout, command.Stderr = c.Ends.Stdout, c.Ends.Stderr
	}
	process, err := spawn(command)
	reportEnd.Close()
	if err != nil {
		return nil, fmt.Errorf("starting a process: %w", unwrapPath(err))
	}
	if err = readReport(report); err == nil && c.Policy.Children && !c.Template && !w.Namespaces {
		err = process.postWarden()
	}
	if err != nil {
		process.End()
		return nil, err
	}
	return process, nil
}

// scratch is the command's scratch folder, as it sees it.
func (w Walls) scratch(c Command) string {
	if w.Namespaces {
		return scratchMount
	}
	return c.Scratch
}

func (w Walls) attributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if w.Namespaces {
		attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: insideID, HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: insideID, HostID: os.Getegid(), Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	}
	return attributes
}

// readReport reads what the stage wrote before it became the program. Silence
// is a failure: it is all that a stage which was killed leaves.
func readReport(r io.Reader) error {
	last := stageReport{Failure: "the process died while its walls were raised"}
	for decoder := json.NewDecoder(r); ; {
		var next stageReport
		if decoder.Decode(&next) != nil {
			break
		}
		last = next
	}
	if last.Failure == "" {
		return nil
	}
	return last
}

func unwrapPath(err error) error {
	if inner, ok := err.(*os.PathError); ok { //nolint:errorlint // Only the outermost path is noise.
		return inner.Err
	}
	return err
}
