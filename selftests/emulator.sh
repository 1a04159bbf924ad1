# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of the emulator source, after lib.sh.

# What QEMU must log for logged_ips: each block that starts, and each fault.
export QEMU_EVENTS=exec,nochain,trace:user_queue_signal

# QEMU 8.1 renamed the option that makes each instruction a block, and its variable.
if [[ $(qemu-x86_64 -h) == *-one-insn-per-tb* ]]; then
	SINGLE_STEP=-one-insn-per-tb SINGLE_STEP_SETTING=QEMU_ONE_INSN_PER_TB=1
else
	SINGLE_STEP=-singlestep SINGLE_STEP_SETTING=QEMU_SINGLESTEP=1
fi

has_qemu_7() {
	[[ $SINGLE_STEP == -singlestep ]]
}

# single_stepped COMMAND...: any QEMU that it starts has that option.
single_stepped() {
	local -x "${SINGLE_STEP_SETTING?}"

	"$@"
}

record() {
	timeout 120 spt record --source=emulator "$@"
}

# The streams' names, in the order in which they began.
streams() {
	sed -n 's/^stream file=\([^ ]*\).*/\1/p' spt.data/manifest
}

# logged_ips LOG [BLOCKS]: the instructions that completed, by QEMU's own account. LOG is from
# $SINGLE_STEP, or else BLOCKS is a log of "in_asm". An instruction that QEMU starts again at once
# (a string's next element, an atomic) counts once, and one that faults does not count.
logged_ips() {
	awk -F/ '
		function bare(address) { sub(/^(0x)?0*/, "", address); return address }
		function complete(address) {
			# The vsyscall page has no instructions: the kernel does its work.
			if (address != held && held != "" && held !~ /^ffffffffff600/)
				print held
			held = address
		}
		function finish_block(stop,    count, list, i) {
			count = split(block, list, " ")
			for (i = 1; i <= count && list[i] "" != stop; i++)
				complete(list[i] "")
			block = ""
		}
		FILENAME == listing {
			if (/^IN:/)
				start = body = ""
			if (/^0x[0-9a-f]+: +([0-9a-f][0-9a-f] )+ +[a-z]/) {
				address = bare(substr($0, 1, index($0, ":") - 1))
				start = start == "" ? address : start
				body = body " " address
				if (length(body) > length(blocks[start]))
					blocks[start] = body
			}
			next
		}
		/^Trace / {
			address = bare($2)
			# These flags mark an atomic that QEMU has left a block for, to run it alone.
			alone = $4 ~ /^00000601/
			finish_block(alone ? address : "")
			block = listing != "" && !alone ? blocks[address] : address
		}
		/^Stopped execution/ { block = "" }
		/user_queue_signal/ { finish_block(""); held = "" }
		END { finish_block(""); complete("") }
	' listing="${2:-}" ${2:+"$2"} "$1"
}

# decode_stream STREAM: writes STREAM.ips, on which spt and libipt agree, without gaps.
decode_stream() {
	spt decode --strict --show=ips --stream "$1" >"$1.ips"
	"$TOOLS/libipt-decode" spt.data "$1" >"$1.libipt"
	expect_same "$1.ips" "$1.libipt"
}

# wait_status PID STATUS
wait_status() {
	local status=0

	wait "$1" || status=$?
	expect_equal "$status" "$2"
}

# The process ID of the command that is being recorded.
command_pid() {
	sed -n '1s/.* pid=\([0-9]*\) .*/\1/p' spt.data.partial/sideband
}
