#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The demo, the packages and the emulator on fresh Debian releases, each in a root that debootstrap makes.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=scripts/lib.sh
. "$TOP/scripts/lib.sh"

# make_root RELEASE: from this machine's own mirror, with the project in /spt.
make_root() {
	local mirror

	((EUID == 0)) || skip "debootstrap needs root"
	need_packages debootstrap git
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
	debootstrap --variant=minbase "$1" root "$mirror" >debootstrap.log 2>&1 ||
		fail "$(tail debootstrap.log)"
	apt-config dump --format '%f "%v";%n' --no-empty Acquire::http Acquire::https \
		>root/etc/apt/apt.conf.d/proxy
	cp /etc/hosts root/etc
	mkdir root/spt
	git -C "$TOP" ls-files -z | tar -C "$TOP" --null -T - -c | tar -C root/spt -x
}

# in_root COMMAND: the mounts are gone when it has ended.
in_root() {
	# shellcheck disable=SC2016 # the other shell's
	unshare -m sh -c 'mount -t proc proc root/proc && mount --rbind /dev root/dev &&
		exec env -u SPT_CACHE -u TMPDIR PATH=/usr/sbin:/usr/bin chroot root sh -c "cd /spt && $1"' \
		- "$1" >out 2>&1 || fail "$(tail -30 out)"
}

demo_works() {
	make_root "$1"
	in_root scripts/demo
	expect_match out '^gaps 0$'
	expect_match out ' (__)?clock_gettime(64)?\(\)'
}

packages_work() {
	# shellcheck disable=SC2016 # the other shell's
	in_root 'scripts/setup deb && DEB_BUILD_OPTIONS=parallel=$(nproc) make -s deb &&
		apt-get install -qy --no-install-recommends ./build/deb/spt_*.deb &&
		spt record -- ls && spt decode --strict'
	expect_match out ' readdir(64)?\(\)'
}

# emulator_works SPT: after the command that it names. The root has no sudo, and needs none.
emulator_works() {
	in_root "$1 info"
	expect_match out "^emulator: unavailable: .* run: sudo '/.*/spt-build-qemu'\$"
	in_root "$(sed -n 's/^emulator: .* run: sudo //p' out)"
	in_root "$1 record --source=emulator -- sh -c 'ls | cat' && $1 decode --strict"
	expect_match out ' readdir(64)?\(\)'
}

test_debian_12() { demo_works bookworm; }
test_debian_13() {
	demo_works trixie
	packages_work
	emulator_works spt
}

test_debian_sid() {
	demo_works sid
	emulator_works build/spt
}

run_tests
