# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Debian's debugging information for a guest's kernel. After cache.sh.

# The package has several gigabytes, so the unpacking stops at the last file that is wanted.
unpack_kernel_dwarf() {
	local root=$1 release=$2 folder=./usr/lib/debug

	say "fetching the DWARF of Debian's $release kernel: once, a few minutes"
	use_private_apt deb
	quietly apt-get -c apt/config download "linux-image-$release-dbg"
	tar -xC "$root" --occurrence -f <(dpkg-deb --fsys-tarfile ./*.deb 2>/dev/null) \
		"$folder/boot/vmlinux-$release" "$folder/lib/modules/$release/kernel/drivers/block/loop.ko"
}

# kernel_dwarf SERIES: prints a folder that holds vmlinux and loop.ko where the package puts them.
kernel_dwarf() {
	need_kernel "$1"
	cached "$KERNEL_ROOT/dwarf" unpack_kernel_dwarf "$KERNEL_RELEASE"
	echo "$KERNEL_ROOT/dwarf"
}
