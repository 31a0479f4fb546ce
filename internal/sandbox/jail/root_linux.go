package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// scratchMount is a name that no host folder is likely to have, since grants keep theirs.
	scratchMount = "/glovebox-scratch"
	scratchFlags = unix.MS_NOSUID | unix.MS_NODEV
	// oldRoot and newRoot are the host's tree and the guest's, while the one is built from the other.
	oldRoot, newRoot = "/old", "/new"
)

func scratchOptions(p Policy) string {
	return fmt.Sprintf("size=%d,nr_inodes=%d,mode=700", p.DiskBytes, FileLimit(p.DiskBytes))
}

// buildRoot replaces the root with one that holds only the policy's view.
func (s *stage) buildRoot() error {
	if !s.Walls.Namespaces {
		return nil
	}
	if s.Command.Template {
		if err := openAs("/proc/self/ns/pid", pidNamespaceFD); err != nil {
			return err
		}
	}
	view := s.Command.Policy.view()
	return inOrder(
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		// Any folder would do as a foothold, and /proc is known to exist.
		func() error { return unix.Mount("tmpfs", "/proc", "tmpfs", scratchFlags, "") },
		func() error { return errors.Join(os.Mkdir("/proc"+oldRoot, 0o700), os.Mkdir("/proc"+newRoot, 0o700)) },
		func() error { return unix.PivotRoot("/proc", "/proc"+oldRoot) },
		func() error { return unix.Mount("tmpfs", newRoot, "tmpfs", scratchFlags, "mode=755") },
		view.populate,
		func() error { return unix.Chdir(newRoot) },
		func() error { return unix.PivotRoot(".", ".") },
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
		func() error {
			return unix.Mount("", "/", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|scratchFlags, "")
		},
		// The inherited stdin is on the host's mount, through which its mode could be changed.
		func() error { return openAs(nullDevice, 0) },
		func() error { return unix.Sethostname([]byte("glovebox")) },
	)
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func openAs(path string, as int) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer unix.Close(fd)
	return unix.Dup3(fd, as, 0)
}

// populate makes every name before it mounts anything, so that it never writes to a host folder.
func (v view) populate() error {
	for _, g := range v.grants {
		if err := makeMountPoint(newRoot+g.path, g.dir); err != nil {
			return err
		}
	}
	for path, target := range v.links {
		if err := makeLink(path, target); err != nil {
			return err
		}
	}
	// Scripts and libraries write to these by name. A grant beneath one keeps it from being a link.
	for _, path := range []string{"/tmp", "/dev/shm"} {
		if err := makeLink(path, scratchMount); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	if err := os.Mkdir(newRoot+scratchMount, 0o700); err != nil {
		return err
	}
	for _, g := range v.grants {
		if err := g.mount(); err != nil {
			return fmt.Errorf("mounting %s: %w", g.path, err)
		}
	}
	return nil
}

func makeMountPoint(path string, dir bool) error {
	if dir {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o644)
}

func makeLink(path, target string) error {
	if err := os.MkdirAll(filepath.Dir(newRoot+path), 0o755); err != nil {
		return err
	}
	return os.Symlink(target, newRoot+path)
}

func (g grant) mount() error {
	source, err := openExactly(oldRoot + g.path)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	from, to := fmt.Sprintf("%s/proc/self/fd/%d", oldRoot, source), newRoot+g.path
	if err := unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	// A device can be written through a read-only mount, while its mode cannot.
	if g.write && g.path != nullDevice {
		return nil
	}
	readOnly := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID}
	if unix.MountSetattr(unix.AT_FDCWD, to, unix.AT_RECURSIVE, &readOnly) == nil {
		return nil
	}
	// Before Linux 5.12 only one mount at a time can be made read-only, so bind
	// only one. The kernel refuses that if it would uncover what others hide.
	var mounted unix.Statfs_t
	return inOrder(
		func() error { return unix.Unmount(to, unix.MNT_DETACH) },
		func() error { return unix.Mount(from, to, "", unix.MS_BIND, "") },
		func() error { return unix.Statfs(to, &mounted) },
		func() error {
			locked := uintptr(mounted.Flags) & (unix.MS_NODEV | unix.MS_NOEXEC)
			return unix.Mount("", to, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID|locked, "")
		},
	)
}
