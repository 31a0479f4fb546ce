package jail

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// This processor has none of the older calls.
var (
	olderHarmless, olderForks  []uint32
	olderOpeners               []opener
	olderCreators, olderModers []moder
)
