#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Runs the host tests that damage their inputs, with a stand-in for spt that first gives each input
# to libspt. The library must return, print nothing and, as the sanitizers check, leak nothing.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

FILES=(code etm-cases files gaps last lines ntrace-cases ntrace-examples perf-data ptout-files ptout-processes
	recovery saved-text snapshot symbols)
ITERATE=build/sanitize/selftests/tools/iterate

# expect_library_survives_file NAME
expect_library_survives_file() {
	local command

	make -s -C "$TOP" SANITIZE=1 $ITERATE
	mkdir build
	ln -s "$BUILD"/* build
	ln -sf "$TOP/selftests/full/library/spt" build/spt
	ln -s "$BUILD/spt" real
	ln -s "$TOP/$ITERATE" iterate
	for command in decode stat report; do
		spt $command --help >$command.help
	done
	: >faults
	SPT_LIBRARY=$PWD SPT_BUILD=$PWD/build SPT_TESTS='' SPT_FULL='' "$TOP/selftests/host/$1.sh"
	[[ ! -s faults ]] || fail "$(head -60 faults)"
	# That would be a mistake of the stand-in.
	expect_no_match heard 'is no option for input'
	echo "# $(grep -c '^spt ' heard) inputs, $(grep -c '^error' heard || true) refused" >>"$SHARED/notes"
}

for file in "${FILES[@]}"; do
	eval "test_${file//-/_}() { expect_library_survives_file $file; }"
done

run_tests
