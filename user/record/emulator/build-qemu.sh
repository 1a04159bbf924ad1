#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Installed as spt-build-qemu, beside the plugin. It stands alone, so that it works from a package.
set -eu -o pipefail

# installation.c looks there.
DEFAULT_FOLDER=/usr/local/lib/spt
# Debian 13 has QEMU 10.0. Later releases build that one too, as the interface keeps changing.
RELEASE=trixie
ELSEWHERE="build QEMU 10.0 yourself, with --enable-plugins and without --static"
ARCHITECTURES=(x86_64 riscv64 aarch64)
PACKAGES=(gcc libc6-dev make dpkg-dev meson ninja-build pkgconf python3-venv libglib2.0-dev zlib1g-dev
	libcapstone-dev)

usage() {
	cat <<-EOF
		Usage: spt-build-qemu [FOLDER]
		Build a qemu-user that loads plugins, for spt record --source=emulator.

		Since Debian 13 the packaged one is static and loads none. This installs the packages
		that the build needs, fetches Debian 13's source package qemu from apt's mirror, and puts
		${ARCHITECTURES[*]/#/qemu-} into FOLDER ($DEFAULT_FOLDER).
		spt finds them there; any other FOLDER must come first on PATH.
	EOF
}

say() {
	echo "spt-build-qemu: $*" >&2
}

die() {
	say "error: $*"
	exit 1
}

# quietly WHAT COMMAND...: shows the end of the command's output only if it fails.
quietly() {
	"${@:2}" >"$scratch/log" 2>&1 </dev/null && return
	tail -n 30 "$scratch/log" >&2
	die "cannot $1"
}

# An unreachable source of other software is no reason to stop.
update_lists() {
	apt-get -qq update >&2 || true
}

install_packages() {
	local package missing=() apt=(apt-get -o DPkg::Lock::Timeout=300)

	for package in "${PACKAGES[@]}"; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || die "it needs ${missing[*]}; install them, or run this with sudo"
	say "installing with apt-get: ${missing[*]}"
	update_lists
	DEBIAN_FRONTEND=noninteractive quietly "install ${missing[*]}" \
		"${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# Prints the first of Debian's main archives that apt knows.
find_archive() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# Few machines have deb-src entries, so apt gets sources and lists of its own.
fetch_source() {
	local archive apt=(apt-get -c "$scratch/apt/config")

	[[ $(find_archive) ]] || ((EUID)) || update_lists
	archive=$(find_archive)
	[[ $archive ]] || die "apt knows no Debian archive; run 'apt-get update', or $ELSEWHERE"
	mkdir -p apt/lists/partial apt/empty
	echo "deb-src $archive $RELEASE main" >apt/sources.list
	cat >apt/config <<-EOF
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		Dir::Cache "$scratch/apt";
		Dir::Etc::SourceList "$scratch/apt/sources.list";
		Dir::Etc::SourceParts "$scratch/apt/empty";
		Dir::State::Lists "$scratch/apt/lists";
	EOF
	quietly "read the list of $RELEASE's sources" "${apt[@]}" update --error-on=any
	quietly "fetch the source package qemu" "${apt[@]}" source --download-only qemu
	quietly "unpack QEMU" dpkg-source -x qemu_*.dsc source
}

# In the child of a fork, a QEMU with plugins still lists the parent's other threads, and aborts
# when a new thread gets the number of one. The old entry serves the new thread just as well.
mend_source() {
	sed -i '/g_hash_table_insert(plugin.cpu_ht/,/g_assert/{/g_assert(success)/d}' source/plugins/core.c
}

build() {
	local targets="${ARCHITECTURES[*]/%/-linux-user}"

	mkdir build
	cd build
	quietly "configure QEMU" ../source/configure --target-list="${targets// /,}" --python=/usr/bin/python3 \
		--without-default-features --enable-tcg --enable-plugins --enable-capstone \
		--disable-install-blobs --disable-debug-info --disable-qom-cast-debug --disable-werror
	quietly "build QEMU" ninja -j"$(nproc)" "${ARCHITECTURES[@]/#/qemu-}"
}

case $#:${1:-} in
1:-h | 1:--help) usage && exit ;;
0: | 1:[!-]*) folder=$(realpath -m -- "${1:-$DEFAULT_FOLDER}") ;;
*) usage >&2 && exit 2 ;;
esac
command -v apt-get >/dev/null || die "it needs Debian's apt; $ELSEWHERE"
umask 022
{ mkdir -p "$folder" 2>/dev/null && [[ -w $folder ]]; } ||
	die "cannot write to $folder; run this with sudo, or name another folder"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[[ $scratch == /* && $scratch != *[[:space:]:\"]* ]] ||
	die "QEMU cannot be built in '$scratch'; set TMPDIR to an absolute path without spaces"
# apt downloads as a user of its own.
chmod 755 "$scratch"
cd "$scratch"
install_packages
say "fetching and building QEMU: a few minutes"
fetch_source
mend_source
build
install -s -t "$folder" "${ARCHITECTURES[@]/#/qemu-}"
say "$(./qemu-x86_64 --version | sed -n 1p) is now in $folder"
