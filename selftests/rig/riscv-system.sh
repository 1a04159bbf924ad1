# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Debian's riscv64 kernel and firmware, and other architectures' libraries. It needs cache.sh.

# Debian 13 is the first release with this port.
RISCV_RELEASE=trixie

# use_foreign_apt ARCHITECTURE RELEASE [ARCHITECTURE]: as use_private_apt, with nothing installed.
use_foreign_apt() {
	configure_private_apt deb
	sed -i -n "s/ $RIG_RELEASE / $2 /p" apt/sources.list
	mkdir -p apt/archives/partial
	touch apt/status
	cat >>apt/config <<-EOF
		APT::Architecture "$1";
		#clear APT::Architectures;
		APT::Architectures { "$1"; ${3:+\"$3\";} };
		Dir::State::status "$PWD/apt/status";
	EOF
	quietly apt-get -c apt/config update
}

# unpack_packages ROOT ARCHITECTURE RELEASE PACKAGE...: with all that they depend on.
unpack_packages() {
	local package

	say "fetching Debian's libraries for $2: once, about a minute"
	use_foreign_apt "$2" "$3"
	quietly apt-get -c apt/config install -y --download-only --no-install-recommends "${@:4}"
	mkdir -p "$1/usr/lib"
	ln -s usr/lib "$1/lib"
	for package in apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" |
			tar -xC "$1" --keep-directory-symlink --exclude=./usr/share
	done
	# Links to absolute paths would lead out of the root.
	find "$1" -type l -lname '/*' -exec sh -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$1" {} \;
}

# need_cross_compiler ARCHITECTURE MACHINE RELEASE
# Sets $SYSROOT to that system's files, and $CROSS to the arguments for make that build for it.
need_cross_compiler() {
	local triple=$2-linux-gnu packages

	mapfile -t packages < <("$RIG/../../scripts/setup" libraries)
	packages+=(libatomic1 bash dash busybox-static)
	SYSROOT=$SPT_CACHE/system-$1-$({
		declare -f unpack_packages
		echo "$3" "${packages[@]}"
	} | digest)
	need_packages "gcc-$triple"
	cached "$SYSROOT" unpack_packages "$1" "$3" "${packages[@]}"
	# shellcheck disable=SC2034 # the result
	CROSS=(AR="$triple-ar" CC="$triple-gcc --sysroot=$SYSROOT \
		-B$SYSROOT/usr/lib/$triple -isystem $SYSROOT/usr/include/$triple \
		-isystem $SYSROOT/usr/include")
}

# Kbuild's helpers were built for a newer C library than this machine's, so they bring their own.
wrap_kbuild_helper() {
	local helper=$1 program=${2:-$1}

	mv "$program" "$helper.real"
	cat >"$helper" <<-'EOF'
		#!/bin/sh
		libraries=${0%/*}/../../../x86_64-linux-gnu
		exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$0.real" "$@"
	EOF
	chmod +x "$helper"
}

# Fills a folder the way unpack_kernel does, and adds OpenSBI.
unpack_riscv_kernel() {
	local root=$1 image release headers common kbuild package

	say "fetching Debian's riscv64 kernel and firmware: once, about a minute"
	use_foreign_apt riscv64 "$RISCV_RELEASE" amd64
	image=$(dependency linux-image-riscv64 linux-image-)
	release=${image#linux-image-}
	headers=linux-headers-$release
	common=$(dependency "$headers" linux-headers-)
	kbuild=$(dependency "$headers" linux-kbuild-)
	quietly apt-get -c apt/config download "$image" "$headers" "$common" opensbi \
		"$kbuild:amd64" libc6:amd64
	for package in *.deb; do
		dpkg-deb -x "$package" "$root"
	done

	ln -s usr/lib "$root/lib"
	mv "$root/boot/vmlinux-$release" "$root/boot/vmlinuz-$release"
	cp "$root"/usr/lib/riscv64-linux-gnu/opensbi/generic/fw_dynamic.{bin,elf} "$root/boot"
	sed -i 's/gcc-[0-9]*$/gcc/' "$root/usr/src/$headers/.kernelvariables"
	# Options of the compiler that built the kernel, which this machine's lacks.
	sed -i '/CONFIG_CC_OPT_INLINE_MEMSET/d; /CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT/d' \
		"$root/usr/src/$headers/include/config/auto.conf"
	cd "$root/usr/lib/$kbuild/scripts" || exit
	wrap_kbuild_helper mod/modpost mod/modpost.real-lsb-64
	wrap_kbuild_helper basic/fixdep
	wrap_kbuild_helper genksyms/genksyms
	prepare_kernel "$root" "$release" "$common"
}

need_riscv_kernel() {
	need_packages gcc-riscv64-linux-gnu
	use_kernel "riscv64-$(declare -f unpack_riscv_kernel wrap_kbuild_helper prepare_kernel | digest)" \
		unpack_riscv_kernel
}
