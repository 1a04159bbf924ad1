#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Test suites and runtimes that we did not write: each must give the same results under the software
# source as natively, and a trace without gaps.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/software.sh
. "$TOP/selftests/software.sh"
# shellcheck source=scripts/lib.sh
. "$TOP/scripts/lib.sh"

need_packages libpython3.11-testsuite stress-ng golang-go nodejs default-jdk-headless luajit

record() {
	timeout 1500 spt record --source=software --timing=tsc "$@"
}

# same_results FILTER COMMAND...: FILTER takes the results out of the command's output.
same_results() {
	local status=0

	timeout 1500 "${@:2}" >native.log 2>&1 || status=$?
	record -- "${@:2}" >traced.log 2>&1 || (($? == status)) || echo "the exit statuses differ" >>traced.log
	"$1" <native.log >native
	"$1" <traced.log >traced
	sed -n 's/^spt: warning: /# /p' traced.log >>"$SHARED/notes"
	echo "# $(wc -l <native) results" >>"$SHARED/notes"
	expect_same native traced
	expect_no_match traced.log 'exit statuses differ'
	expect_no_gaps
	rm -r spt.data
}

python_results() {
	grep -E '^test.* \.\.\. |^(FAIL|ERROR):|^(OK|FAILED)' | sed -E 's/0x[0-9a-f]+|[0-9.]+ ?m?s(ec)?\b//g'
}

python_suite() {
	same_results python_results /usr/bin/python3 -m unittest -v -b "test.test_$1"
}

test_cpython_signal() { python_suite signal; }
test_cpython_threading() { python_suite threading; }
test_cpython_subprocess() { python_suite subprocess; }
test_cpython_os() { python_suite os; }
test_cpython_mmap() { python_suite mmap; }
test_cpython_faulthandler() { python_suite faulthandler; }

stress_results() {
	grep -oE '(un)?successful run|fail:|error:|skipp'
}

test_stress_ng() {
	local as_user=()

	# The exec stressor refuses root.
	((EUID)) || as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
	for stressor in signal sigsegv sigfpe sigtrap signest sigq sigsuspend sigpending clone fork vfork \
		pthread exec mmap mprotect mremap madvise brk malloc; do
		echo "$stressor"
		same_results stress_results "${as_user[@]}" stress-ng --temp-path /tmp \
			--$stressor 1 --$stressor-ops 20 --verify --timeout 20 \
			--mmap-bytes 1M --mremap-bytes 1M --clone-max 8 --pthread-max 8 --exec-max 2
		expect_equal "$(<traced)" 'successful run'
	done
}

go_results() {
	grep -oE '^ *--- [A-Z]+: \S+|^(PASS|FAIL)$' | sort
}

test_go() {
	export GOCACHE=$PWD/cache
	for package in sync context os/signal sort; do
		go test -c -o suite $package
		same_results go_results ./suite -test.short -test.v
	done
}

# compiled_run REGEX COMMAND...: a function that the runtime has compiled matches REGEX.
compiled_run() {
	as_native "${@:2}"
	# Java patches its compiled code, and writes its map only as it exits.
	sed '/ java wrote its perf map after/d' err >others
	expect_no_match others warning
	spt report --top 100000 >profile
	expect_match profile "$1"
	rm -f "/tmp/perf-$(sed -n '1s/.* pid=\([0-9]*\) .*/\1/p' spt.data/sideband).map"
}

test_node() {
	cat >work.js <<-'EOF'
		function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
		let sum = 0;
		for (let i = 0; i < 3000; i++)
			sum += JSON.stringify({ i, text: "x".repeat(i % 9).replace(/x/g, "yz") }).length;
		console.log(fib(27), sum, fib(3.5));
	EOF
	compiled_run '[*^]fib .*work.js' node --perf-basic-prof work.js
	expect_status 0 record -- node work.js
	expect_match err 'run it with --perf-basic-prof'
}

test_java() {
	cat >Work.java <<-'EOF'
		import java.util.*;

		public class Work {
			static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

			public static void main(String[] arguments) throws Exception {
				Map<Integer, String> map = new HashMap<>();
				Thread other = new Thread(() -> fib(28));
				int sum = 0;

				other.start();
				for (int i = 0; i < 50000; i++) {
					map.put(i % 999, "v" + i);
					try {
						sum += map.get(i % 1001).length();
					} catch (NullPointerException e) {
						sum++;
					}
				}
				other.join();
				System.gc();
				System.out.println(fib(28) + " " + sum);
			}
		}
	EOF
	javac Work.java
	compiled_run 'Work\.fib' java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Work
}

test_luajit() {
	compiled_run '\[jit\]' luajit -e '
		local sum = 0
		for i = 1, 1e6 do sum = sum + (i % 7 == 0 and 1 or #tostring(i % 50)) end
		print(sum)'
}

run_tests
