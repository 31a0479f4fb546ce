package jail

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// The calls that only older processors have, beside the *at forms that all do.
var (
	olderHarmless = []uint32{
		unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS, unix.SYS_READLINK, unix.SYS_GETDENTS, unix.SYS_MKDIR, unix.SYS_RMDIR,
		unix.SYS_UNLINK, unix.SYS_RENAME, unix.SYS_LINK, unix.SYS_SYMLINK, unix.SYS_PIPE, unix.SYS_DUP2, unix.SYS_POLL,
		unix.SYS_SELECT, unix.SYS_EPOLL_CREATE, unix.SYS_EPOLL_WAIT, unix.SYS_EVENTFD, unix.SYS_ALARM, unix.SYS_PAUSE,
		unix.SYS_TIME, unix.SYS_GETPGRP, unix.SYS_ARCH_PRCTL,
	}
	olderOpeners  = []opener{{unix.SYS_OPEN, 1, 2}}
	olderCreators = []moder{{unix.SYS_CREAT, 1}} // GNU tar makes its archives with it.
	olderModers   = []moder{{unix.SYS_CHMOD, 1}}
	olderForks    = []uint32{unix.SYS_FORK, unix.SYS_VFORK}
)
