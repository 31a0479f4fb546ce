package javascript

import (
	"os"
	"testing"

	"github.com/glovebox/glovebox/internal/testenv"
)

const guestVariable = "GLOVEBOX_TEST_GUEST"

func TestMain(m *testing.M) {
	if os.Getenv(guestVariable) != "" {
		Main()
	}
	testenv.SeedProperties()
	os.Exit(m.Run())
}
