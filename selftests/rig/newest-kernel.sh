# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The kernel of Debian unstable, which shows what Linux has changed. It needs riscv-system.sh.

# Fills a folder the way unpack_kernel does.
unpack_newest_kernel() {
	local root=$1 image release headers common kbuild package

	say "fetching the kernel of Debian unstable: once, about a minute"
	use_foreign_apt amd64 sid
	image=$(dependency linux-image-amd64 linux-image-)
	release=${image#linux-image-}
	headers=linux-headers-$release
	common=$(dependency "$headers" linux-headers-)
	kbuild=$(dependency "$headers" linux-kbuild-)
	quietly apt-get -c apt/config download "$headers" "$common" "$kbuild" \
		linux-{base,binary,modules}-"$release" libc6 libelf1t64 libxxhash0 libzstd1 zlib1g
	for package in *.deb; do
		dpkg-deb -x "$package" "$root"
	done

	ln -s usr/lib "$root/lib"
	mkdir "$root/boot"
	mv "$root/lib/modules/$release/vmlinuz" "$root/boot/vmlinuz-$release"
	cd "$root/usr/src/$headers" || exit
	sed -i 's/gcc-[0-9]*$/gcc/' .kernelvariables
	# Features of the compiler that built the kernel, which this machine's lacks.
	sed -i -E '/CONFIG_CC_HAS_(MIN_FUNCTION_ALIGNMENT|COUNTED_BY|COUNTED_BY_PTR|ASSUME)[= ]/d' \
		include/config/auto.conf include/generated/autoconf.h
	cd "$root/usr/lib/$kbuild/scripts" || exit
	wrap_kbuild_helper mod/modpost mod/modpost.real-lsb-64
	wrap_kbuild_helper basic/fixdep
	wrap_kbuild_helper genksyms/genksyms
	cd ../tools || exit
	wrap_kbuild_helper objtool/objtool objtool/objtool.real-x86
	prepare_kernel "$root" "$release" "$common"
	# Kbuild no longer takes the folder in which it is called for that of the configuration.
	# shellcheck disable=SC2016 # make expands it
	sed -i '1i export KBUILD_OUTPUT := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))' \
		"$root/usr/src/$headers/Makefile"
}

need_newest_kernel() {
	use_kernel "newest-$(declare -f unpack_newest_kernel wrap_kbuild_helper prepare_kernel | digest)" \
		unpack_newest_kernel
}
