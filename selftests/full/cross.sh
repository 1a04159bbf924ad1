#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The tools build for arm64 and riscv64, and decode there just as they do here.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"
# shellcheck source=selftests/rig/cache.sh
. selftests/rig/cache.sh
# shellcheck source=selftests/lib.sh
. selftests/lib.sh

LIBRARIES=(libc6-dev libatomic1 libelf-dev libdw-dev libzydis-dev libiberty-dev libjansson-dev libtracefs-dev
	libtraceevent-dev libzstd-dev libpfm4-dev)

# unpack_libraries ROOT ARCHITECTURE RELEASE
unpack_libraries() {
	local package

	use_private_apt deb
	grep " $(debian_codename) " apt/sources.list | sed "s/ $(debian_codename) / $3 /" >apt/release.list
	mv apt/release.list apt/sources.list
	touch apt/status
	cat >>apt/config <<-EOF
		APT::Architecture "$2";
		#clear APT::Architectures;
		Dir::State::status "$PWD/apt/status";
	EOF
	mkdir -p apt/archives/partial
	quietly apt-get -c apt/config update
	quietly apt-get -c apt/config install -y --download-only --no-install-recommends "${LIBRARIES[@]}"
	mkdir -p "$1/usr/lib"
	ln -s usr/lib "$1/lib"
	for package in apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -xC "$1" --keep-directory-symlink
	done
	# Links to absolute paths would lead out of the root.
	find "$1" -type l -lname '/*' -exec sh -c 'ln -sfn "$0$(readlink "$1")" "$1"' "$1" {} \;
}

# decodes_alike ARCHITECTURE MACHINE RELEASE
decodes_alike() {
	local triple=$2-linux-gnu root=$SPT_CACHE/libraries-$1-$3 build=build/cross/$1 command

	need_packages "gcc-$triple"
	cached "$root" unpack_libraries "$1" "$3"
	make -s -C "$TOP" -j"$(nproc)" BUILD="$build" AR="$triple-ar" \
		CC="$triple-gcc --sysroot=$root -B$root/usr/lib/$triple -isystem $root/usr/include/$triple -isystem $root/usr/include" \
		"$build/spt"

	spt record --source=emulator --timing=cyc -- sh -c 'ls -l /etc | sort' >/dev/null
	for command in stat packets 'decode --show='{calls,branches,ips}; do
		# shellcheck disable=SC2086 # the words of a command
		spt $command >here
		# shellcheck disable=SC2086
		"qemu-$2" -L "$root" "$TOP/$build/spt" $command >there
		expect_same here there
	done
}

test_arm64() {
	decodes_alike arm64 aarch64 "$(debian_codename)"
}

# Debian 13 is the first release with this port.
test_riscv64() {
	decodes_alike riscv64 riscv64 trixie
}

run_tests
