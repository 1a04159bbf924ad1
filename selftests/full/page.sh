#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The web page of CPython with three threads, which has more of everything than the page holds.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"
# shellcheck source=selftests/lib.sh
. selftests/lib.sh
# shellcheck source=selftests/browser.sh
. selftests/browser.sh
# shellcheck source=selftests/page.sh
. selftests/page.sh

need_packages python3

test_cpython() {
	cat >threads.py <<-'EOF'
		import json, re, threading

		def work(rounds):
		    for _ in range(rounds):
		        text = json.dumps({"k%d" % i: [i, str(i) * 3] for i in range(200)})
		        sorted(re.findall(r"\w+", text))
		        json.loads(text)

		threads = [threading.Thread(target=work, args=(rounds,)) for rounds in (25, 15)]
		for thread in threads:
		    thread.start()
		for thread in threads:
		    thread.join()
	EOF
	spt record --source=emulator -- /usr/bin/python3 threads.py
	spt export --format=html
	(($(wc -c <spt.html) < 15000000))
	browser_open spt.html
	check_figures spt.data
	check_busy_tracks_first spt.data
	check_running_and_waiting spt.data futex
	check_time_range spt.data
	check_search spt.data
	check_longest
	check_part_commands 30
	check_narrow_windows
	expect_quiet
}

# shellcheck disable=SC2119 # it needs no further flags
browser_start
run_tests
