# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests that crash their guests, after guest.sh. Such a guest takes one step, which never ends;
# what it leaves is its console, and the files that it wrote to /run/results.

# build_crasher NAME: for that guest's kernel.
# shellcheck disable=SC2154 # guest.sh's variables
build_crasher() {
	local kdir folder=$SHARED/crasher-$1

	if [[ ! -e $folder ]]; then
		kdir=$(eval "${TOP@Q}/scripts/vm ${guest_options[$1]} --print-kdir")
		cp -rs "$TOP/selftests/guest/kernel" "$folder"
		# As in kernel/module.mk.
		make -s -C "$kdir" M=/proc/self/fd/9 CONFIG_DEBUG_INFO_BTF_MODULES= modules 9<"$folder"
		cp "$folder/crasher.ko" "$TOP/build/selftests/crasher-$1.ko"
	fi
}

# crash_guest NAME: boots it, unless an earlier test has, and goes to its results.
# shellcheck disable=SC2154
crash_guest() {
	build_crasher "$1"
	use_guest "$1"
	expect_no_match "$results/output" 'still running'
	ln -sf "$results"/* .
}

# add_crashing_guest NAME [OPTION]... -- STEP
# shellcheck disable=SC2034 # guest.sh reads it
add_crashing_guest() {
	add_guest "$@"
	guest_steps[$1]=${*: -1}
	unset -f "test_${1//[.-]/_}_no_harm" "test_${1//[.-]/_}_${*: -1}"
}

prepare_guest() {
	insmod "$SPT_MODULE" print_panic_psbs=6
	insmod "$TOP/build/selftests/crasher-$SPT_GUEST.ko"
	echo 0 >/proc/sys/kernel/panic_on_oops
}

# In the guest: crash WAY [CPU]
crash() {
	taskset -c "${2:-0}" /run/busybox sh -c "echo $1 >/proc/crasher" || true
}

# In the guest: rename_crasher NAME WITNESS. Both have seven letters. It leaves NAME.ko among the
# results: the same code under other names, which would fit the crasher's trace.
rename_crasher() {
	sed "s/crasher/$1/g; s/witness/$2/g" "$TOP/build/selftests/crasher-$SPT_GUEST.ko" >"/run/results/$1.ko"
}

# story INPUT...: the crasher's functions among the last calls, and the mark of the crash. A timer
# interrupt on the way to the crash may add some 500 calls.
story() {
	spt decode --last 2000 "$@" | sed -nE \
		-e 's/.* (approach|witness|dereference_null|call_null|smash_stack|raise_nmi|panic_[a-z_]*)\(\).*/\1/p' \
		-e 's/.* \[(oops|panic): [0-9a-f]+ ([^+:]*[^]+:]).*/\1:\2/p' | paste -sd ' '
}
