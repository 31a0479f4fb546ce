"""Confines a fork by the plan that the host made. The policy is the host's: see jail.ForkPlan."""

import binascii
import ctypes
import os
import resource
import signal
import struct
from os import fork
from typing import Any

CLONE_NEWNS, CLONE_NEWPID = 0x00020000, 0x20000000
PR_SET_PDEATHSIG = 1
SECCOMP_SET_MODE_FILTER = 1
LANDLOCK_RULE_PATH_BENEATH = 1
CAPABILITY_VERSION_3 = 0x20080522


class Walls:
    """The plan, made ready in the template so that each fork does little."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.mount = plan.get("mount")
        self.landlock = plan.get("landlock")
        self.filter = binascii.a2b_base64(plan.get("filter") or "")
        self.calls: dict[str, int] = plan.get("calls") or {}
        self.library = ctypes.CDLL(None, use_errno=True)
        self.syscall = self.library.syscall
        self.rules = []
        for rule in self.landlock["paths"] if self.landlock else ():
            self.rules.append(struct.pack("=Qi", rule["rights"], os.open(rule["path"], os.O_PATH)))

    def call(self, name: str, *arguments: object) -> int:
        widened = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
        result: int = self.syscall(self.calls[name], *widened)
        if result < 0:
            code = ctypes.get_errno()
            raise OSError(code, f"{name}: {os.strerror(code)}")
        return result

    def fork(self) -> int:
        """Forks, into a new PID namespace if the plan has namespaces."""
        if not self.mount:
            return fork()
        self.call("unshare", CLONE_NEWPID)
        pid = -1
        try:
            pid = fork()
        finally:
            if pid != 0:
                self.call("setns", self.mount["namespace"], CLONE_NEWPID)
        return pid

    def enter(self, scratch: str, keep: int) -> str:
        """Confines this fork, closes the descriptors above keep, and returns its scratch folder."""
        os.setpgid(0, 0)
        if self.mount:
            scratch = self.mount["path"]
            self.call("unshare", CLONE_NEWNS)
            options = self.mount["options"].encode()
            self.call("mount", b"tmpfs", scratch.encode(), b"tmpfs", self.mount["flags"], options)
        os.chdir(scratch)
        if self.landlock:
            self.apply_landlock()
        if self.filter:
            self.call("capset", struct.pack("Ii", CAPABILITY_VERSION_3, 0), bytes(24))
            self.call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        if profile := self.plan.get("profile"):
            self.apply_seatbelt(profile, scratch)
        self.close_above(keep)
        for which, limit in self.plan["rlimits"]:
            resource.setrlimit(which, (limit, limit))
        if self.filter:
            self.apply_seccomp()
        return scratch

    def apply_landlock(self) -> None:
        assert self.landlock
        handled = struct.pack("3Q", *self.landlock["handled"])
        ruleset = self.call("landlock_create_ruleset", handled, len(handled), 0)
        scratch = struct.pack("=Qi", self.landlock["scratch"], os.open(".", os.O_PATH))
        for rule in (*self.rules, scratch):
            self.call("landlock_add_rule", ruleset, LANDLOCK_RULE_PATH_BENEATH, rule, 0)
        self.call("landlock_restrict_self", ruleset, 0)

    def apply_seatbelt(self, profile: str, scratch: str) -> None:
        parameters = (ctypes.c_char_p * 3)(b"SCRATCH", os.fsencode(scratch), None)
        problem = ctypes.c_char_p()
        init = self.library.sandbox_init_with_parameters
        if init(profile.encode(), ctypes.c_uint64(0), parameters, ctypes.byref(problem)) != 0:
            raise OSError(f"Seatbelt: {problem.value!r}")

    def close_above(self, keep: int) -> None:
        # Descriptors are given out lowest first, so a new one is above all but the namespace's.
        # os.closerange over the whole range takes milliseconds where it lacks close_range.
        os.closerange(keep + 1, max(os.dup(0), len(self.rules) + 16) + 1)
        if self.mount:
            os.closerange(self.mount["namespace"], self.mount["namespace"] + 1)

    def apply_seccomp(self) -> None:
        program = self.filter.replace(struct.pack("I", self.plan["pid"]), struct.pack("I", os.getpid()))
        address = ctypes.cast(ctypes.c_char_p(program), ctypes.c_void_p).value
        self.call("seccomp", SECCOMP_SET_MODE_FILTER, 0, struct.pack("HP", len(program) // 8, address))
