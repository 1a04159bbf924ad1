# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For the tests that run the manual's commands as they stand there, after lib.sh.
#
#   page diff                               what follows is about Documentation/diff.md
#   STATUS=1 run 'spt diff *' 'runs part'   runs a command, whose output must match each regex
#   start 'sudo spt watch'                  starts it in the background
#   tied 'make deb' FILE 'TEXT'             another test runs it, at that text
#   excused 'journalctl *' 'REASON'         nothing can run it
#
# A shell pattern picks one command of the page. host/manual.sh reads these lines too, and fails if
# a command has none; so each begins a line, and has its pattern in single quotes.

# commands_of FILE: in a block with prompts, what follows those. Else all of an indented or "sh"
# block, and whatever looks like a command in another. Comments are left out.
commands_of() {
	awk 'function end_block(i, line) {
			for (i = 1; i <= count; i++) {
				line = lines[i]
				if (prompts ? !sub(/^\$ /, "", line) : !shell && line !~ /^(sudo|spt|make) /)
					continue
				while (line ~ /(&&|\\)$/ && i < count) {
					sub(/\\$/, "", line)
					line = line " " lines[++i]
				}
				sub(/ +# .*/, "", line)
				print line
			}
			count = prompts = 0
		}
		/^```/ { end_block(); fenced = !fenced; shell = /^```(ba)?sh$/; next }
		!fenced && !(shell = sub(/^    /, "")) { shell = 1; end_block(); next }
		NF { lines[++count] = $0; prompts += /^\$ / }
		END { end_block() }' "$1"
}

page() {
	page=$TOP/Documentation/$1.md
	[[ $1 != README ]] || page=$TOP/README.md
	mapfile -t page_commands < <(commands_of "$page")
}

# pick PATTERN: sets $picked.
pick() {
	local command

	picked=''
	for command in "${page_commands[@]}"; do
		# shellcheck disable=SC2053 # it is a pattern
		[[ $command == $1 && $command != "$picked" ]] || continue
		[[ ! $picked ]] || fail "'$1' fits two commands of $page: '$picked' and '$command'"
		picked=$command
	done
	[[ $picked ]] || fail "$page has no command '$1'"
}

# The manual's process 4242 is $target.
prepare_command() {
	pick "$1"
	[[ ${SPT_GUEST:-} || $picked != *sudo* ]] || fail "'$picked' belongs in a guest"
	picked=${picked//4242/${target:-4242}}
	echo "\$ $picked"
}

# Leaves both outputs in the file $said.
run() {
	local status=0 regex

	prepare_command "$1"
	said=$SHARED/said
	timeout 900 bash -e -o pipefail -c "$picked" >"$said" 2>&1 || status=$?
	((status == ${STATUS:-0})) || fail "it exited with $status: $(tail -20 "$said")"
	for regex in "${@:2}"; do
		expect_match "$said" "$regex"
	done
}

# Its process is $!.
start() {
	prepare_command "$1"
	said=$SHARED/said-meanwhile
	: >"$said"
	bash -c "$picked" >"$said" 2>&1 &
}

tied() {
	pick "$1"
	grep -qF -- "$3" "$TOP/$2" || fail "$2 no longer runs '$picked'"
}

excused() {
	pick "$1"
	echo "# not run: $picked: ${2:?}" >>"$SHARED/notes"
}

# program NAME COMMAND...: makes a program that needs no arguments.
program() {
	printf '#!/bin/sh\nexec %s\n' "${*:2}" >"$1"
	chmod +x "$1"
}

# The manual's tool.c.
write_tool() {
	cat >tool.c <<-'EOF'
		volatile int sink;
		__attribute__((noinline)) void rare(void) { sink--; }
		__attribute__((noinline)) void often(int i) { if (i % 100) sink++; else rare(); }
		int main(void) { for (int i = 0; i < 10000; i++) often(i); }
	EOF
}

# The manual's flaky.c, which calls a null pointer.
write_flaky() {
	cat >flaky.c <<-'EOF'
		static void get(void) {}
		static void put(void) {}
		static void (*handlers[3])(void) = { get, put };
		static int parse(const char *word) { return *word == 'g' ? 0 : *word == 'p' ? 1 : 2; }
		static void dispatch(const char *word) { handlers[parse(word)](); }
		int main(void) { dispatch("get"); dispatch("put"); dispatch("quit"); }
	EOF
}
