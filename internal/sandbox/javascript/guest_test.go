package javascript

import (
	"os"
	"testing"
)

const guestVariable = "GLOVEBOX_TEST_GUEST"

func TestMain(m *testing.M) {
	if os.Getenv(guestVariable) != "" {
		Main()
	}
	os.Exit(m.Run())
}
