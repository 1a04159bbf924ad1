# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# A small kernel that checks itself, from Debian's source. It needs cache.sh.

# Fills a folder the way unpack_kernel does.
build_debug_kernel() {
	local root=$1 package=linux-source-6.12 wanted=$RIG/debug-kernel.config release

	need_packages gcc make flex bison bc libelf-dev
	say "building the debug kernel: once, about ten minutes"
	use_private_apt deb
	quietly apt-get -c apt/config download "$package"
	dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/$package.tar.xz" | xz -dT0 | tar -x
	cd "$package" || exit
	# Only TCP needs this file, and it does not link without.
	sed -i "s/request_sock\\.o//" net/core/Makefile
	quietly make KCONFIG_ALLCONFIG="$wanted" allnoconfig
	# Kconfig silently drops an option whose dependencies are not met.
	! grep ^CONFIG_ "$wanted" | grep -vxFf .config ||
		die "$package does not take the options above; mend $wanted"
	quietly make -j"$(nproc)" bzImage modules

	release=$(<include/config/kernel.release)
	echo "$release" >"$root/release"
	mkdir "$root/boot" "$root/boot-modules"
	cp arch/x86/boot/bzImage "$root/boot/vmlinuz-$release"
	cp .config "$root/boot/config-$release"
	quietly make INSTALL_MOD_PATH="$root" modules_install
	quietly make run-command KBUILD_RUN_COMMAND="scripts/package/install-extmod-build \
		$root/usr/src/linux-headers-$release"
}

need_debug_kernel() {
	use_kernel "debug-$({
		declare -f build_debug_kernel
		grep ^CONFIG_ "$RIG/debug-kernel.config"
	} | digest)" build_debug_kernel
}
