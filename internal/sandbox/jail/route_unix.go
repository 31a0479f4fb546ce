//go:build unix

package jail

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is the kernel's own limit on the links in one path.
const maxLinks = 40

// route is where a path leads, and the links on the way with their targets.
type route struct {
	// real is empty if the links never end.
	real  string
	links map[string]string
}

func follow(path string) route {
	r, rest := route{real: "/", links: map[string]string{}}, strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(r.real, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			r.real = next
			continue
		}
		if links++; links > maxLinks {
			return route{}
		}
		r.links[next] = target
		if filepath.IsAbs(target) {
			r.real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return r
}

// passesThrough reports whether a link on the route lies in one of the folders.
func (r route) passesThrough(folders []string) bool {
	for link := range r.links {
		if slices.ContainsFunc(folders, func(folder string) bool { return Within(folder, link) }) {
			return true
		}
	}
	return false
}

// tainted returns the folders in which a script may have put a link, to choose where a later guest's grant leads.
func (p Policy) tainted() (folders []string) {
	for _, path := range slices.Concat(p.Write, p.Tainted) {
		if r := follow(path); r.real != "" {
			folders = append(folders, r.real)
		}
	}
	return folders
}
