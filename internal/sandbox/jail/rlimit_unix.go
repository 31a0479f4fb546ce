//go:build unix

package jail

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// rlimit is a resource and its limit, both soft and hard.
type rlimit [2]uint64

// rlimits never asks for more than this process may have, which would fail.
func rlimits(p Policy) []rlimit {
	limits := append(systemRlimits(p), rlimit{unix.RLIMIT_FSIZE, uint64(p.DiskBytes)}, rlimit{unix.RLIMIT_NOFILE, uint64(p.OpenFiles)})
	for i, limit := range limits {
		var now unix.Rlimit
		if unix.Getrlimit(int(limit[0]), &now) == nil {
			limits[i][1] = min(limit[1], now.Max)
		}
	}
	return limits
}

func setRlimits(p Policy) error {
	for _, limit := range rlimits(p) {
		if err := unix.Setrlimit(int(limit[0]), &unix.Rlimit{Cur: limit[1], Max: limit[1]}); err != nil {
			return fmt.Errorf("resource %d: %w", limit[0], err)
		}
	}
	return nil
}
