package glovebox

default action := "allow"

action := {"action": "deny", "reason": "too much for one payment"} if {
	input.tool == "bank.pay"
	input.args.amount > 100
} else := "deny" if {
	input.args.account == 1234567890123456789
} else := "ask" if {
	input.tenant == "interns"
	not input.annotations.readOnlyHint
}

complete if {
	input.run == "r_1"
	input.level == "standard"
	[input.server, input.name] == ["bank", "pay"]
	input.action == "allow"
}

never := false

odd := "maybe"
