package jail

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what we use.
const (
	landlockRefer    = 2
	landlockTruncate = 3
	landlockTCP      = 4
	landlockIoctl    = 5
	landlockScopes   = 6
)

const (
	readRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileRights are those that a rule may give for what is not a folder.
	fileRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	deviceRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
)

// ruleset is a Landlock policy as data, for the stage or a template's fork to apply.
type ruleset struct {
	// Handled is the kernel's landlock_ruleset_attr: the file rights, the network rights and the scopes.
	Handled [3]uint64    `json:"handled"`
	Paths   []pathRights `json:"paths"`
	// Scratch is the rights on the scratch folder.
	Scratch uint64 `json:"scratch"`
}

type pathRights struct {
	Path   string `json:"path"`
	Rights uint64 `json:"rights"`
}

func landlockVersion() (int, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, fmt.Errorf("asking for Landlock's version: %w", errno)
	}
	return int(version), nil
}

func (w Walls) ruleset(p Policy) *ruleset {
	var r ruleset
	r.Handled[0] = unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1 // All that version 1 knows.
	for _, later := range []struct {
		version, field int
		rights         uint64
	}{
		{landlockRefer, 0, unix.LANDLOCK_ACCESS_FS_REFER},
		{landlockTruncate, 0, unix.LANDLOCK_ACCESS_FS_TRUNCATE},
		{landlockTCP, 1, unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP},
		{landlockIoctl, 0, unix.LANDLOCK_ACCESS_FS_IOCTL_DEV},
		{landlockScopes, 2, unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL},
	} {
		if w.Landlock >= later.version {
			r.Handled[later.field] |= later.rights
		}
	}
	r.Scratch = r.Handled[0] &^ deviceRights
	for _, g := range p.view().grants {
		rights := uint64(readRights)
		if g.write {
			rights = r.Scratch
		}
		if !g.dir {
			rights &= fileRights
		}
		r.Paths = append(r.Paths, pathRights{g.path, rights})
	}
	return &r
}

// open makes the ruleset in the kernel. Binary, unless 0, is an open program that may still be started.
func (r *ruleset) open(scratch string, binary int) (uintptr, error) {
	set, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&r.Handled)), unsafe.Sizeof(r.Handled), 0)
	if errno != 0 {
		return 0, errno
	}
	for _, rule := range append(r.Paths, pathRights{scratch, r.Scratch}) {
		fd, err := openExactly(rule.Path)
		if err == nil {
			err = addRule(set, fd, rule.Rights)
			unix.Close(fd)
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", rule.Path, err)
		}
	}
	if binary != 0 {
		return set, addRule(set, binary, readRights&fileRights)
	}
	return set, nil
}

func addRule(set uintptr, fd int, rights uint64) error {
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, set, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
