#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# guest.sh FOLDER reboot|kexec: the half of ../citizen.sh that runs inside a guest. It only leaves
# evidence in FOLDER, and ends by suspending the machine and then shutting it down that way.

KNOBS=/sys/module/simple_pt/parameters

# play NAME SCENE [WRAPPER...]
play() {
	"${@:3}" /tmp/scenes "$2" >"$1.pt" 2>"$1.err" || echo "status $?" >>"$1.err"
}

count_nmis() {
	awk '$1 == "NMI:" { print $2 }' /proc/interrupts
}

# Writes to each knob what it holds already, and prints those that refuse for want of privilege.
refusing_knobs() {
	local knob value

	while read -r knob; do
		read -r value <"$1/$knob"
		echo "$value" 2>/tmp/error >"$1/$knob" && continue
		read -r value </tmp/error
		[[ $value != *'not permitted' ]] || echo "$knob"
	done </tmp/knobs
}

# try_access NAME WRAPPER...
try_access() {
	play "$1" plain "${@:2}"
	"${@:2}" bash -c \
		"$(declare -f refusing_knobs); refusing_knobs $KNOBS" >"$1.refused" 2>"$1.unread"
}

insmod "$SPT_MODULE" || exit
cp build/selftests/guest/citizen/scenes /tmp
cd "$1" || exit

for watchdog in 1 0; do
	echo $watchdog >/proc/sys/kernel/nmi_watchdog
	nmis=$(count_nmis)
	play watchdog-$watchdog stream
	echo "$(</proc/sys/kernel/nmi_watchdog) $(($(count_nmis) - nmis))" >watchdog-$watchdog.nmis
done

find $KNOBS -type f -perm -u=w -printf '%f\n' | tee /tmp/knobs >knobs
try_access perfmon setpriv --bounding-set=-all,+perfmon
try_access sys_admin setpriv --bounding-set=-all,+sys_admin
try_access neither setpriv --bounding-set=-perfmon,-sys_admin
try_access namespace unshare --map-root-user

play beside-perf perf

sync
cd /tmp && exec ./scenes "$2" >/dev/console 2>&1
