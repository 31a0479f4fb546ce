package jail

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemPaths are what any runtime reads: libraries, time zones, fonts and randomness.
var systemPaths = []string{
	"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store", "/etc/ld.so.cache",
	"/usr/share/zoneinfo", "/etc/localtime", "/etc/mime.types", "/usr/share/fonts",
	"/dev/urandom", "/dev/random", "/dev/zero",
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
	for i, path := range slices.Concat(read, p.Write, []string{nullDevice}) {
		if real, info := v.follow(path); info != nil {
			all = append(all, grant{path: real, write: i >= len(read), dir: info.IsDir()})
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

// follow resolves path and notes the links on the way. It gives no FileInfo for a path that leads nowhere.
func (v view) follow(path string) (real string, info os.FileInfo) {
	const maxLinks = 40 // The kernel's own limit.
	real, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			real = next
			continue
		}
		if links++; links > maxLinks {
			return "", nil
		}
		v.links[next] = target
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	info, _ = os.Stat(real)
	return real, info
}
