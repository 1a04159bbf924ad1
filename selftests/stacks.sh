# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of call stacks against the record that programs/stacks.cc keeps, after lib.sh.

# decoded_stacks [CAPTURE]: a line as that program prints it, for each call of f_probe() in the call
# trace. Any other frame between the program's own is a "?".
decoded_stacks() {
	spt decode --strict "$@" | stacks_in_calls
}

stacks_in_calls() {
	grep -F ' f_' | awk '
		{
			match($0, /-[0-9]+ /)
			tid = substr($0, RSTART + 1, RLENGTH - 2)
			match($0, /(} \/\* )?f_[a-z]+/)
			depth = RSTART / 2
			name = substr($0, RSTART, RLENGTH)
		}
		name ~ /^}/ { delete frames[tid, depth]; next }
		name ~ /^f_(rounds|scheduler)/ { base[tid] = depth }
		name == "f_probe" {
			line = tid
			for (i = base[tid]; i < depth; i++)
				line = line " " ((tid, i) in frames ? frames[tid, i] : "?")
			print line
		}
		/\{/ { frames[tid, depth] = name }'
}

# expect_stacks RECORD LEAST [CAPTURE]: each thread's stacks are those of the record, in order.
expect_stacks() {
	decoded_stacks "${@:3}" | sort -snk1,1 >decoded
	sort -snk1,1 "$1" >recorded
	expect_same decoded recorded
	(($(wc -l <recorded) >= $2))
}
