//go:build unix

package clients

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner stops a command that is run with sudo from taking a user's file away from them.
func keepOwner(out *os.File, was fs.FileInfo) {
	if stat, ok := was.Sys().(*syscall.Stat_t); ok {
		_ = out.Chown(int(stat.Uid), int(stat.Gid)) // Others than root may only keep what is theirs.
	}
}
