#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The self times of real programs, against the emulator's clock.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/self-time.sh
. "$TOP/selftests/self-time.sh"

# shellcheck source=/dev/null
(. "$TOP/scripts/lib.sh" && need_packages sqlite3 python3 nodejs)

# expect_for_each_timing LABEL INPUT COMMAND...
expect_for_each_timing() {
	local timing

	for timing in tsc mtc cyc; do
		timeout 600 spt record --source=emulator --timing=$timing -- "${@:3}" <"$2" >/dev/null
		expect_self_times "$1, $timing"
		rm -r spt.data
	done
}

test_sqlite() {
	expect_for_each_timing SQLite "$TOP/selftests/bench/sqlite.sql" /usr/bin/sqlite3 :memory:
}

test_cpython() {
	expect_for_each_timing CPython /dev/null /usr/bin/python3 -I "$TOP/selftests/bench/cpython.py"
}

# Code that it compiled would be gaps.
test_node() {
	expect_for_each_timing node /dev/null /usr/bin/node --jitless -e '
		const fibonacci = (n) => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
		const rows = Array.from({ length: 3000 }, (_, i) => ({ key: "k" + i * 7919 % 1000, i }));

		rows.sort((a, b) => a.key < b.key ? -1 : 1);
		console.log(fibonacci(18), JSON.parse(JSON.stringify(rows)).length);'
}

run_tests
