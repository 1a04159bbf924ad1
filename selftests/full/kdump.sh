#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# A guest panics with kdump loaded, and the kernel that takes over saves its memory.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/crasher.sh
. "$TOP/selftests/crasher.sh"

# Debian 12's makedumpfile is too old for 6.12.
declare -A SAVE=(
	[6.1]='makedumpfile --message-level 6 -l -d 31 /proc/vmcore compressed &&
		makedumpfile --message-level 6 -E -d 31 /proc/vmcore elf'
	[6.12]='dd if=/proc/vmcore of=whole bs=1M conv=sparse'
	[modules]='makedumpfile --message-level 6 -l -d 31 /proc/vmcore compressed'
)

# make_initramfs GUEST: for the kernel that takes over. It runs this machine's programs.
make_initramfs() {
	local results

	results=$(realpath -m --relative-to "$TOP/build" "$SHARED/$1")
	mkdir root
	cp -r /bin/busybox "$("$TOP/scripts/vm" --kernel "${1/modules/6.1}" --print-kdir)/../../../boot-modules" root
	cat >root/init <<-EOF
		#!/busybox sh
		/busybox mkdir /proc /host
		/busybox mount -t proc proc /proc
		for module in /boot-modules/*; do insmod "\$module"; done
		mount -t 9p -o trans=virtio,msize=512000,ro,cache=loose host /host
		mount -t 9p -o trans=virtio,msize=512000,cache=loose build /host/mnt
		mount -t proc proc /host/proc
		mount -t tmpfs tmp /host/tmp
		chroot /host /bin/sh -c 'cd /mnt/$results && ${SAVE[$1]}'
		sync
		reboot -f
	EOF
	chmod +x root/init
	(cd root && find . | busybox cpio -o -H newc -R 0:0) >"$SHARED/initramfs-$1"
}

load_crash_kernel() {
	"$PROGRAMS/load-crash-kernel" /boot/vmlinuz-* "$SHARED/../initramfs-$SPT_GUEST" \
		"$(sed 's/crashkernel=[^ ]*//; s/nokaslr//' /proc/cmdline) nr_cpus=1 irqpoll reset_devices"
}

# CPU 1 has interrupts off, and CPU 0 panics in an NMI.
step_kdump() {
	load_crash_kernel
	spt start -k --timing=tsc --buffer-size 64K --crash-dir /tmp
	crash nmi
}

# One module runs and goes. Another takes its place, and panics as it is initialised.
step_modules() {
	load_crash_kernel
	rename_crasher earlier outworn
	rename_crasher initial newborn
	cp /run/results/*.ko .
	insmod earlier.ko
	cat /sys/module/earlier/sections/.text >/run/results/place
	spt start -k --timing=tsc --buffer-size 16M --crash-dir /tmp
	echo calm >/proc/earlier
	rmmod earlier
	insmod initial.ko at_init=panic
}

use_dump() {
	if [[ ! -e $SHARED/$1 ]]; then
		(. "$TOP/scripts/lib.sh" && need_packages makedumpfile)
		make_initramfs "$1"
	fi
	crash_guest "$1"
}

# check_dump KERNEL FILE
check_dump() {
	local cpu

	use_dump "$1"
	spt dump --vmcore "$2"
	expect_match spt.data/manifest '^stream file=cpu1.trace protocol=pt cpu=1 control=0x[0-9a-f]+ family=6 model=94 '
	expect_no_match spt.data/manifest '^warning'
	expect_equal "$(story --cpu 0 | grep -o 'panic_in_nmi.*')" 'panic_in_nmi panic:panic'
	for cpu in 0 1; do
		spt decode --show=ips --cpu $cpu >ours 2>err
		expect_equal "$(sed -n '/spt: gap/p' err | grep -vc 'begins in the middle' || true)" 0
		(($(wc -l <ours) > 10000))
		tail -n "$(wc -l <ours)" "$model/cpu$cpu.ips" >ran
		expect_same ours ran
	done
	# Nothing traced on into the next kernel.
	expect_no_match console 'enabled at boot time'
	expect_match "$model/summary" '^abandoned 0$'
}

test_6_1_compressed() {
	check_dump 6.1 compressed
}

test_6_1_filtered_elf() {
	check_dump 6.1 elf
}

test_6_12_whole() {
	check_dump 6.12 whole
}

test_6_1_cut_short() {
	use_dump 6.1
	head -c 3000000 compressed >short
	expect_status 1 spt dump --vmcore short
	expect_match err 'short'
	[[ ! -e spt.data && ! -e spt.data.partial ]]
}

test_modules_that_came_and_went() {
	local build

	use_dump modules
	build=$(readelf -n initial.ko | sed -n 's/.*Build ID: //p')
	spt dump --vmcore compressed 2>err
	expect_match err "module earlier .*$build.* was unloaded"
	expect_match spt.data/sideband "^kernel .*address=$(<place) .*path=.initial. .*build_id=$build"
	expect_match spt.data/sideband "^kernel .*path=.crasher. .*build_id=$build"
	spt decode >calls 2>err
	expect_match err 'gap.*earlier'
	expect_equal "$(grep -c ' newborn()' calls) $(grep -c ' outworn()' calls || true)" '3 0'
	expect_match calls ' (initial_init|init_module)\(\)'

	spt dump --vmcore compressed --elf earlier.ko
	spt decode >calls 2>err
	expect_no_match err 'gap.*(earlier|initial)'
	expect_equal "$(grep -c ' newborn()' calls) $(grep -c ' outworn()' calls)" '3 5'
}

add_crashing_guest modules --kernel 6.1 --append 'crashkernel=192M' -- modules
for kernel in 6.1 6.12; do
	add_crashing_guest $kernel --kernel $kernel --log-steps --append 'crashkernel=192M' -- kdump
done
run_tests
