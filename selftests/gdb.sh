# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of "spt gdb", after lib.sh. $SPT_GDB may name another gdb.

GDB_SOURCES=$TOP/selftests/gdb
# Reading the C library's debug files, where they are installed, would take most of the time.
GDB_OPTIONS=(-nx -batch -iex 'set debug-file-directory /nonexistent' -iex 'set debuginfod enabled off')

# debug [OPTION]... -- COMMAND...: leaves all that is said in the file "said".
debug() {
	local options=() commands=() command

	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	for command in "${@:2}"; do
		commands+=(-ex "$command")
	done
	timeout 300 spt gdb ${SPT_GDB:+--gdb "$SPT_GDB"} "${options[@]}" -- "${GDB_OPTIONS[@]}" \
		"${commands[@]}" -ex echo >said 2>&1 || fail "$(tail -20 said)"
	expect_no_match said 'Python Exception|Traceback|internal-error|corrupt stack'
}

# The functions of the last backtrace in "said", from the innermost.
frames() {
	sed -nE 's/^#([0-9]+) +(0x[0-9a-f]+ in )?(<[a-z]+> )?([^ ]+) .*/\1 \4/p' said |
		awk '!$1 { names = "" } { names = names " " $2 } END { print substr(names, 2) }'
}

# build_walk COMPILER [FLAG]...: with a shared library, which is bound lazily.
build_walk() {
	"$@" -g -shared -fPIC -o libwalk.so "$GDB_SOURCES/library.c"
	"$@" -g -o walk "$GDB_SOURCES/walk.c" -L. -lwalk -Wl,-z,lazy,-rpath,"$PWD"
}

route_of() {
	grep '^route: ' said >"$1" || fail "$(tail -20 said)"
	expect_no_match said '^Error|never came'
}

# traced_route DIRECTION FILE
traced_route() {
	local restart='gdb.execute("replay start"), gdb.execute("continue")'

	[[ $1 == forwards ]] ||
		restart='gdb.execute("replay end"), gdb.execute("tbreak last"), gdb.execute("reverse-continue")'
	debug -- "source $GDB_SOURCES/route.py" 'break main' "python $1(lambda: ($restart))"
	route_of "$2"
}

# live_route DIRECTION FILE. gdb's own recorder does not know the instructions of lazy binding.
live_route() {
	local restart='gdb.execute("run")' binding=()

	if [[ $1 == backwards ]]; then
		restart+=', gdb.execute("record"), gdb.execute("advance last")'
		binding=(-ex 'set environment LD_BIND_NOW 1')
	fi
	timeout 300 "${SPT_GDB:-gdb}" "${GDB_OPTIONS[@]}" "${binding[@]}" -x "$GDB_SOURCES/route.py" \
		-ex 'break main' -ex "python $1(lambda: ($restart))" walk >said 2>&1 || true
	! grep -q 'ptrace: Operation not permitted' said || skip 'gdb may not run programs here'
	route_of "$2"
}

# expect_route_as_live DIRECTION
expect_route_as_live() {
	live_route "$1" live
	traced_route "$1" traced
	expect_same live traced
}

# expect_guilty_found COMPILER [FLAG]...
expect_guilty_found() {
	"$@" -g -fno-stack-protector -o smash "$GDB_SOURCES/smash.c"
	ulimit -c 0
	expect_status 139 spt record --source=emulator -- ./smash
	debug -- reverse-stepi bt
	expect_match said '^smash-[0-9]+ took SIGSEGV'
	expect_equal "$(frames)" 'guilty innocent main'
}
