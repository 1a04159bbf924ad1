#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Names, lines and inlined functions in the programs of real toolchains, against llvm-symbolizer.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"
# shellcheck source=selftests/names.sh
. "$TOP/selftests/names.sh"

check_build() {
	local agreed all named lined inlined original=()

	build_program "$1"
	[[ $1 != *-stripped ]] || original=("$1.unstripped")
	record -- "./$1" >/dev/null
	compare_names "$1" "${original[@]}" >figures
	read -r agreed all named lined inlined <figures
	echo "# $1: $agreed of $all addresses agree; $named have names, $lined lines, $inlined inlining" >>"$SHARED/notes"
	((all > 100 && agreed * 1000 >= all * 999))
	[[ $1 == *-stripped && $1 != go* ]] || ((named * 100 >= all * 98 && lined > 100))
}

for build in $(toolchain_builds); do
	eval "test_${build//[-+]/_}() { check_build $build; }"
done

run_tests
