package jail

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// unknownPID stands in a fork's filter for its id. No process can have it.
const unknownPID = 0x7e57ab1e

// ForkPlan is the walls of a template's forks as data, so that the policy is
// written once. python/guest/walls.py carries it out.
type ForkPlan struct {
	Calls map[string]int `json:"calls"`
	// Mount is nil without namespaces.
	Mount    *forkMount `json:"mount"`
	Landlock *ruleset   `json:"landlock"`
	Rlimits  []rlimit   `json:"rlimits"`
	Filter   []byte     `json:"filter"`
	// PID is the number in Filter that each fork replaces with its own id.
	PID uint32 `json:"pid"`
}

type forkMount struct {
	Path    string `json:"path"`
	Flags   int    `json:"flags"`
	Options string `json:"options"`
	// Namespace is the descriptor of the template's own PID namespace.
	Namespace int `json:"namespace"`
}

// ForkPlan returns the plan for the forks of a template that was started with p.
func (w Walls) ForkPlan(p Policy) ForkPlan {
	plan := ForkPlan{Rlimits: rlimits(p), PID: unknownPID, Calls: map[string]int{
		"unshare": unix.SYS_UNSHARE, "setns": unix.SYS_SETNS, "mount": unix.SYS_MOUNT, "prctl": unix.SYS_PRCTL,
		"openat": unix.SYS_OPENAT, "close": unix.SYS_CLOSE, "capset": unix.SYS_CAPSET, "seccomp": unix.SYS_SECCOMP,
		"landlock_create_ruleset": unix.SYS_LANDLOCK_CREATE_RULESET,
		"landlock_add_rule":       unix.SYS_LANDLOCK_ADD_RULE,
		"landlock_restrict_self":  unix.SYS_LANDLOCK_RESTRICT_SELF,
	}}
	if w.Namespaces {
		plan.Mount = &forkMount{scratchMount, scratchFlags, scratchOptions(p), pidNamespaceFD}
	}
	if w.Landlock > 0 {
		plan.Landlock = w.ruleset(p)
	}
	// A fork keeps the template's filter, and the kernel takes a while to compile each new one.
	inherited := w.syscalls(needs{children: p.Children, starts: true, template: true})
	filter := compile(w.syscalls(needs{children: p.Children, pid: unknownPID}).beyond(inherited))
	plan.Filter, _ = binary.Append(nil, binary.NativeEndian, filter) // Instructions have a fixed size.
	return plan
}
