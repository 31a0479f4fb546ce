package jail

import (
	"errors"
	"maps"
	"os"
	"slices"
	"testing"
)

func TestAViewFollowsLinksAndDropsWhatIsCovered(t *testing.T) {
	root := follow(t.TempDir()).real
	if err := errors.Join(
		os.MkdirAll(root+"/read/write/read", 0o700), os.Mkdir(root+"/read-too", 0o700),
		os.Symlink("read/../read-too", root+"/link"), os.Symlink(root+"/loop", root+"/loop"),
	); err != nil {
		t.Fatal(err)
	}
	v := Policy{
		Read:  []string{root + "/read/write/read", root + "/link", root + "/read", root + "/read", root + "/loop", root + "/missing"},
		Write: []string{root + "/read/write"},
	}.view()
	got := slices.DeleteFunc(v.grants, func(g grant) bool { return !Within(root, g.path) })
	want := []grant{{root + "/read", false, true}, {root + "/read-too", false, true}, {root + "/read/write", true, true}}
	if !slices.Equal(got, want) || v.links[root+"/link"] != "read/../read-too" {
		t.Errorf("grants %v, links %v", got, slices.Collect(maps.Keys(v.links)))
	}
}

func TestOpenExactlyFollowsNoLink(t *testing.T) {
	root := follow(t.TempDir()).real
	if err := errors.Join(os.MkdirAll(root+"/real/inner", 0o700), os.Symlink("real", root+"/link")); err != nil {
		t.Fatal(err)
	}
	for path, opens := range map[string]bool{"/real/inner": true, "/link": false, "/link/inner": false} {
		fd, err := openExactly(root + path)
		if (err == nil) != opens {
			t.Errorf("%s: %v", path, err)
		}
		if err == nil {
			os.NewFile(uintptr(fd), path).Close()
		}
	}
}
