package clients

import (
	"os"
	"testing"

	"github.com/glovebox/glovebox/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.SeedProperties()
	os.Exit(m.Run())
}
