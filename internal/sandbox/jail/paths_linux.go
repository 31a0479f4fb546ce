package jail

import (
	"maps"
	"os"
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
