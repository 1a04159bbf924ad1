#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The tools build for arm64 and riscv64, and decode there just as they do here.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"
# shellcheck source=selftests/rig/cache.sh
. selftests/rig/cache.sh
# shellcheck source=selftests/rig/riscv-system.sh
. selftests/rig/riscv-system.sh
# shellcheck source=selftests/lib.sh
. selftests/lib.sh

# decodes_alike ARCHITECTURE MACHINE RELEASE
decodes_alike() {
	local command

	need_cross_compiler "$@"
	make -s -C "$TOP" -j"$(nproc)" "${CROSS[@]}" BUILD="build/cross/$1" "build/cross/$1/spt"

	spt record --source=emulator --timing=cyc -- sh -c 'ls -l /etc | sort' >/dev/null
	for command in stat packets 'decode --show='{calls,branches,ips}; do
		# shellcheck disable=SC2086 # the words of a command
		spt $command >here
		# shellcheck disable=SC2086
		"qemu-$2" -L "$SYSROOT" "$TOP/build/cross/$1/spt" $command >there
		expect_same here there
	done
}

test_arm64() {
	decodes_alike arm64 aarch64 "$(debian_codename)"
}

test_riscv64() {
	decodes_alike riscv64 riscv64 "$RISCV_RELEASE"
}

run_tests
