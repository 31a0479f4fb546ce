package secret

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/zalando/go-keyring"
)

// mockKeyring puts a keyring in memory in place of the system's.
func mockKeyring(t *testing.T) {
	keyring.MockInit()
	t.Setenv(KeyringVariable, "")
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unused")
}

func TestTheVaultWithAndWithoutAKeyring(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T){
		"working": func(*testing.T) {},
		"broken":  func(*testing.T) { keyring.MockInitWithError(errors.New("no service")) },
		"off":     func(t *testing.T) { t.Setenv(KeyringVariable, "off") },
	} {
		t.Run(name, func(t *testing.T) {
			mockKeyring(t)
			prepare(t)
			folder, token := filepath.Join(t.TempDir(), "logins"), []byte("the-token")
			sealed, err := NewVault(folder).Write("../a", token, true)
			if err != nil || sealed != (name == "working") {
				t.Fatal(sealed, err)
			}
			v := NewVault(folder)
			if got, wasSealed, err := v.Read("../a"); !bytes.Equal(got, token) || wasSealed != sealed {
				t.Errorf("read %q, %v, %v", got, wasSealed, err)
			}
			if data, _ := os.ReadFile(v.path("../a")); bytes.Contains(data, token) == sealed {
				t.Errorf("the file holds %q", data)
			}
			for _, path := range []string{folder, v.path("../a")} {
				if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 && runtime.GOOS != "windows" {
					t.Errorf("%s is missing, or open to others: %v", path, err)
				}
			}
			first, _ := v.Remove("../a")
			second, _ := v.Remove("../a")
			if got, _, err := v.Read("../a"); !first || second || got != nil || err != nil {
				t.Error("after removal:", first, second, got, err)
			}
		})
	}
}

func TestASealedFileNeedsItsNameAndItsKey(t *testing.T) {
	mockKeyring(t)
	v := NewVault(t.TempDir())
	_, err := v.Write("mine", []byte("token"), true)
	if err := errors.Join(err, os.Link(v.path("mine"), v.path("theirs"))); err != nil {
		t.Fatal(err)
	}
	if _, _, err := v.Read("theirs"); err == nil {
		t.Error("it was read under another name")
	}
	keyring.MockInit()
	if _, _, err := NewVault(v.folder).Read("mine"); !errors.Is(err, keyring.ErrNotFound) {
		t.Errorf("with the key gone: %v", err)
	}
}

func TestALockHasOneHolder(t *testing.T) {
	folder := t.TempDir()
	unlock, err := NewVault(folder).Lock(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := NewVault(folder).Lock(ctx, "a"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second holder got %v", err)
	}
	unlock()
	if unlock, err = NewVault(folder).Lock(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	unlock()
}
