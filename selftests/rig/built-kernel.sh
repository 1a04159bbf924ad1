# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Small kernels that check themselves, from Debian's source. It needs cache.sh.

kernel_options() {
	grep -h ^CONFIG_ "$RIG"/{built,"$1"}-kernel.config
}

# build_kernel FOLDER NAME [LLVM-VERSION]: fills the folder the way unpack_kernel does.
build_kernel() {
	local root=$1 name=$2 llvm=${3:-} package=linux-source-6.12 release headers

	need_packages gcc make flex bison bc libelf-dev
	[ -z "$llvm" ] || need_packages {clang,lld,llvm}-"$llvm"
	say "building the $name kernel: once, about ten minutes"
	use_private_apt deb
	quietly apt-get -c apt/config download "$package"
	dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/$package.tar.xz" | xz -dT0 | tar -x
	cd "$package" || exit
	# Only TCP needs this file, and it does not link without.
	sed -i "s/request_sock\\.o//" net/core/Makefile
	# The headers get a copy of this file, so modules are built with the same compiler.
	[ -z "$llvm" ] || sed -i "1a LLVM := -$llvm" Makefile
	kernel_options "$name" >wanted.config
	quietly make KCONFIG_ALLCONFIG=wanted.config allnoconfig
	# Kconfig silently drops an option whose dependencies are not met.
	! grep -vxFf .config wanted.config ||
		die "$package does not take the options above; mend $RIG/$name-kernel.config"
	quietly make -j"$(nproc)" bzImage modules

	release=$(<include/config/kernel.release)
	headers=$root/usr/src/linux-headers-$release
	echo "$release" >"$root/release"
	mkdir "$root/boot" "$root/boot-modules"
	cp arch/x86/boot/bzImage "$root/boot/vmlinuz-$release"
	cp .config "$root/boot/config-$release"
	quietly make INSTALL_MOD_PATH="$root" modules_install
	quietly make run-command KBUILD_RUN_COMMAND="scripts/package/install-extmod-build $headers"
}

# need_built_kernel NAME [LLVM-VERSION]
need_built_kernel() {
	use_kernel "$1-$({
		declare -f build_kernel
		kernel_options "$1"
		echo "$@"
	} | digest)" build_kernel "$@"
}
