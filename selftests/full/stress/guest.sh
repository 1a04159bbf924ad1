#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# guest.sh SEED SECONDS CYCLES [faults]: runs the stress program on the debug kernel. Prints its counts, and then
# what it left behind.
set -eu

DEBUG=/sys/kernel/debug

cp build/selftests/full/stress "$SPT_MODULE" /tmp
export SPT_MODULE=/tmp/simple-pt.ko
cd /tmp
ulimit -c 0
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir /sys/fs/cgroup/stress /sys/kernel/tracing/instances/spt-stress
echo sched_wakeup_new >/sys/kernel/tracing/instances/spt-stress/set_event
for setting in failslab/{ignore-gfp-wait,verbose} fail_usercopy/verbose \
	fail_page_alloc/{ignore-gfp-wait,ignore-gfp-highmem,min-order,verbose}; do
	echo 0 >"$DEBUG/$setting"
done

[[ ! ${4:-} ]] || ./stress faults
./stress "${@:1:3}"

# kmemleak reports an object once it is five seconds old and two scans have found it unchanged.
echo scan >$DEBUG/kmemleak
sleep 5
echo scan >$DEBUG/kmemleak
cat $DEBUG/kmemleak $DEBUG/kprobes/list >&2
# lockdep turns itself off at its first complaint.
awk '$1 == "debug_locks:" { print "lockdep", $2 }' /proc/lockdep_stats
