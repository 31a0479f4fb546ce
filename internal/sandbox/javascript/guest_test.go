package javascript

import (
	"flag"
	"os"
	"testing"
)

const guestVariable = "GLOVEBOX_TEST_GUEST"

func TestMain(m *testing.M) {
	if os.Getenv(guestVariable) != "" {
		Main()
	}
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}
