#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# From a clone to the packages, and from those to a trace, with the clone gone. Nothing is installed
# on this machine: the packages are unpacked, and DKMS runs in a guest.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=scripts/lib.sh
. "$TOP/scripts/lib.sh"

use_packages() {
	if mkdir "$SHARED/packages" 2>/dev/null; then
		"$TOP/scripts/setup" deb
		need_packages lintian git
		git clone -q "file://$TOP" clone
		DEB_BUILD_OPTIONS="parallel=$(nproc)" make -sC clone deb >"$SHARED/build.log" 2>&1 ||
			fail "$(tail -30 "$SHARED/build.log")"
		mv clone/build/deb/* "$SHARED/packages"
		rm -rf clone
		for package in "$SHARED"/packages/*.deb; do
			dpkg-deb -x "$package" "$SHARED/root"
		done
	fi
	PATH=$SHARED/root/usr/bin:/usr/bin:/bin
}

test_lintian() {
	use_packages
	lintian --allow-root --fail-on error,warning "$SHARED"/packages/*.changes
}

test_tools_package() {
	use_packages
	spt record -- ls
	spt decode --strict >calls
	expect_match calls ' readdir(64)?\(\)'
	spt selftest
}

test_installed_from_a_clone() {
	git clone -q "file://$TOP" clone
	make -sC clone -j"$(nproc)" install PREFIX="$PWD/prefix"
	rm -rf clone
	PATH=$PWD/prefix/bin:/usr/bin:/bin
	spt record -- ls
	spt decode --strict >calls
	expect_match calls ' readdir(64)?\(\)'
}

test_modules_install() {
	local kdir

	kdir=$("$TOP/scripts/vm" --print-kdir)
	make -sC "$TOP" -j"$(nproc)" modules_install KDIR="$kdir" MODULE_DIR="$PWD/module" DESTDIR="$PWD/root"
	expect_equal "$(/sbin/modinfo -F name root/lib/modules/"${kdir##*linux-headers-}"/*/simple-pt.ko*)" simple_pt
}

# In the guest, whose /usr and /lib/modules are the host's, and read-only.
# shellcheck disable=SC2016
DKMS_STEPS='
	mount -t tmpfs sources /usr/src
	mount -t tmpfs state /var/lib
	mkdir /var/lib/dkms /tmp/upper /tmp/work
	modprobe overlay
	mount -t overlay -o lowerdir=/lib/modules,upperdir=/tmp/upper,workdir=/tmp/work modules /lib/modules
	cp -r "$1"/root/usr/src/* /usr/src
	export PATH=$1/root/usr/bin:$1/dkms/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin
	dkms install --kernelsourcedir "$2" "spt/$(spt --version | cut -d" " -f2)" ||
		! cat /var/lib/dkms/spt/*/build/make.log
	spt info | grep "sudo modprobe simple-pt"
	modprobe simple-pt
	modinfo -n simple-pt | grep /updates/dkms/
	spt record --source=module --buffer-size 1M -o "$3/spt.data" -- ls'

test_dkms_builds_a_module_that_traces() {
	use_packages
	# Installed, it would build for this machine's kernel.
	apt-get -qq -o APT::Sandbox::User=root download dkms
	dpkg-deb -x dkms_*.deb "$SHARED/dkms"
	"$TOP/scripts/vm" --timeout 3600 -- sh -ec "$DKMS_STEPS" sh "$SHARED" \
		"$("$TOP/scripts/vm" --print-kdir)" "$PWD"
	spt decode --strict >calls
	expect_match calls ' readdir(64)?\(\)'
}

run_tests
