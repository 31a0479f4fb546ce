package engine

import (
	"path/filepath"
	"slices"

	"github.com/glovebox/glovebox/internal/run"
	"github.com/glovebox/glovebox/internal/sandbox"
	"github.com/glovebox/glovebox/internal/store"
)

// rights returns what a guest may reach at a level.
func (s *setup) rights(level run.Level, narrow *store.Grants) sandbox.Rights {
	read, write := s.Files.Read, s.Files.Write
	if narrow != nil {
		read, write = narrow.Read, narrow.Write
	}
	switch {
	case level.AtLeast(run.Standard):
		return sandbox.Rights{Read: read, Write: write, Children: level.AtLeast(run.Trusted)}
	case level.AtLeast(run.Restricted):
		return sandbox.Rights{Read: slices.Concat(read, write)}
	}
	return sandbox.Rights{}
}

// hosts returns what fetch may reach.
func (s *setup) hosts(narrow *store.Grants) []string {
	if narrow != nil {
		return narrow.Hosts
	}
	return s.Network.Allow
}

// checkGrants resolves the folders that a request asks for, and refuses what the config does not grant.
func (s *setup) checkGrants(narrow *store.Grants) error {
	if narrow == nil {
		return nil
	}
	if err := within(narrow.Read, slices.Concat(s.Files.Read, s.Files.Write), "files.read"); err != nil {
		return err
	}
	if err := within(narrow.Write, s.Files.Write, "files.write"); err != nil {
		return err
	}
	for _, host := range narrow.Hosts {
		if !slices.ContainsFunc(s.Network.Allow, func(allowed string) bool { return run.Match(allowed, host) }) {
			return run.Errorf(run.Invalid, "the host %q is not in the config's network.allow", host)
		}
	}
	return nil
}

// within replaces each path by the one that its links lead to, which must lie in a granted folder.
func within(paths, granted []string, setting string) error {
	for i, path := range paths {
		real, err := filepath.EvalSymlinks(path)
		if err != nil || !slices.ContainsFunc(granted, func(folder string) bool {
			folder, _ = filepath.EvalSymlinks(folder)
			rest, err := filepath.Rel(folder, real)
			return err == nil && filepath.IsAbs(real) && filepath.IsLocal(rest)
		}) {
			return run.Errorf(run.Invalid, "%q is not an existing path inside the config's %s", path, setting)
		}
		paths[i] = real
	}
	return nil
}

func lower(a, b run.Level) run.Level {
	if a.AtLeast(b) {
		return b
	}
	return a
}
