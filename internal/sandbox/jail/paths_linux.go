package jail

import (
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// systemPaths are what any runtime reads: libraries, time zones, fonts and randomness.
// Left out: /dev/zero, whose shared mappings are memory that no rlimit counts, and that seccomp cannot tell from a file's.
var systemPaths = []string{
	"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store", "/etc/ld.so.cache",
	"/usr/share/zoneinfo", "/etc/localtime", "/etc/mime.types", "/usr/share/fonts",
	"/dev/urandom", "/dev/random",
}

// programPaths are what child processes add: the system's programs and their data.
var programPaths = []string{"/bin", "/usr/bin", "/usr/local/bin", "/usr/libexec", "/usr/share", "/etc/alternatives"}

const nullDevice = "/dev/null"

// grant is a path that exists, with no link in it.
type grant struct {
	path       string
	write, dir bool
}

// view is the part of the host's tree that a policy shows.
type view struct {
	// grants come parents first, and none repeats a right that a parent gives.
	grants []grant
	// links are those met on the way to the grants, with their targets.
	links map[string]string
}

func (p Policy) view() view {
	v := view{links: map[string]string{}}
	read := slices.Concat(systemPaths, p.Read)
	if p.Children {
		read = append(read, programPaths...)
	}
	var all []grant
	tainted := p.tainted()
	for i, path := range slices.Concat(read, p.Write, []string{nullDevice}) {
		r := follow(path)
		if info, err := os.Stat(r.real); err == nil && !r.passesThrough(tainted) {
			maps.Copy(v.links, r.links)
			all = append(all, grant{path: r.real, write: i >= len(read), dir: info.IsDir()})
		}
	}
	slices.SortStableFunc(all, func(a, b grant) int { return strings.Compare(a.path, b.path) })
	for _, g := range all {
		if !slices.ContainsFunc(v.grants, func(outer grant) bool { return Within(outer.path, g.path) && (outer.write || !g.write) }) {
			v.grants = append(v.grants, g)
		}
	}
	return v
}

// openExactly opens a path that had no link in it, and fails if a script has put one there since.
func openExactly(path string) (int, error) {
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Open("/", flags, 0)
	for name := range strings.SplitSeq(path, "/") {
		if err == nil && name != "" {
			parent := fd
			fd, err = unix.Openat(parent, name, flags, 0)
			unix.Close(parent)
		}
	}
	if err != nil {
		return 0, err
	}
	var found unix.Stat_t
	if err := unix.Fstat(fd, &found); err != nil || found.Mode&unix.S_IFMT == unix.S_IFLNK {
		unix.Close(fd)
		return 0, unix.ELOOP
	}
	return fd, nil
}
