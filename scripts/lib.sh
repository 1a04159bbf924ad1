# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the project.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export SPT_CACHE=${SPT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/spt}

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "error: $*"
	exit 1
}

# need_packages PACKAGE...: a library counts also under its name since Debian 13, which ends in t64.
need_packages() {
	local missing as_root=() apt=(apt-get -qq -o DPkg::Lock::Timeout=300)

	mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) \
		<(dpkg-query -W -f '${db:Status-Status} ${Package}\n' |
			sed -n '/^installed /{s///p;s/t64$//p}' | sort -u))
	((${#missing[@]})) || return 0
	((EUID == 0)) || as_root=(sudo)
	say "installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
	# An unreachable source of other software is no reason to stop.
	"${as_root[@]}" "${apt[@]}" update >&2 || true
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive "${apt[@]}" install -y \
		--no-install-recommends "${missing[@]}" >/dev/null </dev/null ||
		die "cannot install ${missing[*]}; install them by hand and run this again"
}
