# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# What tests need and no checkout owns: a patched QEMU, and Debian's kernels and their tools.
# Each is made once in $SPT_CACHE, in a folder named after its inputs.
# For scripts that run under `set -e` and have sourced scripts/lib.sh.

RIG=$PWD/selftests/rig
PATH=$PATH:/usr/sbin # for depmod and modprobe

# The patches are for this release's QEMU, and the guests run its kernels, on later releases too.
RIG_RELEASE=bookworm

debian_codename() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# Prints a digest of standard input and of this machine's Debian release.
digest() {
	{ cat; debian_codename; uname -m; } | sha256sum | cut -c1-12
}

# cached FOLDER MAKER [ARGUMENT...]
# Unless FOLDER exists, runs MAKER in an empty scratch folder, with a first
# argument that names the folder to fill. FOLDER appears whole or not at all.
cached() {
	local folder=$1 maker=$2
	shift 2

	[ ! -d "$folder" ] || return 0
	[[ $SPT_CACHE == /* && $SPT_CACHE != *[[:space:]:\"]* ]] ||
		die "QEMU and modules cannot be built in '$SPT_CACHE'; set SPT_CACHE to an absolute path without spaces"
	mkdir -p "$SPT_CACHE"
	(
		flock -n 9 || {
			say "waiting for another run to finish $folder"
			flock 9
		}
		[ ! -d "$folder" ] || exit 0
		rm -rf "$folder.partial" "$folder.scratch"
		mkdir "$folder.partial" "$folder.scratch"
		cd "$folder.scratch" || exit
		"$maker" "$folder.partial" "$@"
		mv "$folder.partial" "$folder"
		rm -rf "$folder.scratch"
	) 9>"$folder.lock" </dev/null >&2
}

# Runs a command, and shows the end of its output only if it fails.
quietly() {
	"$@" >output.log 2>&1 && return
	tail -n 30 output.log >&2
	die "$1 failed; its whole output is in $PWD/output.log"
}

configure_private_apt() {
	local codename
	codename=$(debian_codename)

	mkdir -p apt/lists/partial apt/empty
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
		grep -E " $codename(-security|-updates)?\$" | sort -u |
		sed "s/ $codename/ $RIG_RELEASE/; s/.*/$1 & main/" >apt/sources.list
	[ -s apt/sources.list ] ||
		die "apt has no source for Debian $codename; add one to /etc/apt"
	# Only the security archive has 6.12, and debootstrap leaves it out. It lies beside the main one.
	grep -q -e '-security main$' apt/sources.list ||
		sed -i -E "s|^(.*[^/])/? $RIG_RELEASE main$|&\n\1-security $RIG_RELEASE-security main|" apt/sources.list
	cat >apt/config <<-EOF
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		Acquire::Languages "none";
		Dir::Cache "$PWD/apt";
		Dir::Etc::SourceList "$PWD/apt/sources.list";
		Dir::Etc::SourceParts "$PWD/apt/empty";
		Dir::State::Lists "$PWD/apt/lists";
	EOF
}

# Gives apt fresh lists of its own in the current folder, from this machine's
# Debian mirrors. That needs no root and leaves the system's lists alone.
use_private_apt() {
	configure_private_apt "$1"
	quietly apt-get -c apt/config update
}

unpack_kernel_tools() {
	local package=linux-source-6.12

	say "unpacking checkpatch and kselftest from $package: once, about a minute"
	use_private_apt deb
	quietly apt-get -c apt/config download "$package"
	dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/$package.tar.xz" | xz -dT0 |
		tar -xC "$1" --strip-components=1 --wildcards --no-wildcards-match-slash \
			"$package/scripts/"{checkpatch.pl,spelling.txt,const_structs.checkpatch} \
			"$package/tools/testing/selftests/kselftest*"
}

# Prints the folder that holds checkpatch and kselftest.
kernel_tools() (
	set -e -o pipefail
	cached "$SPT_CACHE/kernel-tools" unpack_kernel_tools
	echo "$SPT_CACHE/kernel-tools"
)

unpack_qemu() {
	use_private_apt deb-src
	quietly apt-get -c apt/config source --download-only qemu
	quietly dpkg-source -x qemu_*.dsc "$1/source"
	quietly patch -d "$1/source" -p1 -i "$RIG/qemu/common.patch"
	quietly patch -d "$1/source" -p1 -i "$RIG/qemu/speed.patch"
	cp "$RIG/qemu/x86-devices.mak" "$1/source/configs/devices/x86_64-softmmu/rig.mak"
	cp "$RIG/qemu/riscv-devices.mak" "$1/source/configs/devices/riscv64-softmmu/rig.mak"
}

# Replaces the hooks that the tree in the current folder has with HOOKS.patch and HOOKS.h.
apply_hooks() {
	local hooks=$1 target=$2

	install -C -m 644 "$RIG/qemu/$hooks.h" "source/target/$target/"
	! cmp -s "$RIG/qemu/$hooks.patch" "$hooks.patch" || return 0
	[ ! -e "$hooks.patch" ] || quietly patch -R -d source -p1 <"$hooks.patch"
	rm -f "$hooks.patch"
	quietly patch -d source -p1 -i "$RIG/qemu/$hooks.patch"
	cp "$RIG/qemu/$hooks.patch" .
}

# build_qemu FOLDER ARCHITECTURE HOOKS TARGET TREE
# The tree is kept, because the architectures have half of their code in common.
build_qemu() {
	local program=qemu-system-$2 tree=$5 options

	need_packages dpkg-dev patch meson ninja-build pkg-config python3-venv \
		libglib2.0-dev libpixman-1-dev zlib1g-dev libattr1-dev \
		libcap-ng-dev libfdt-dev
	say "building $program with hooks for the trace model: once, a few minutes"
	cached "$tree" unpack_qemu
	cd "$tree" || exit
	exec 8>lock
	flock 8
	apply_hooks "$3" "$4"
	mapfile -t options < <(grep -v '^#' "$RIG/qemu/configure-options")
	mkdir -p build
	cd build || exit
	# Debian's own Python and Meson, whatever else is installed.
	PATH=/usr/bin:/bin
	[ -x config.status ] || quietly ../source/configure "${options[@]}"
	quietly ninja "$program"
	cp "$program" "$1/"
}

# need_qemu ARCHITECTURE: sets $QEMU to the patched emulator.
need_qemu() {
	local hooks=x86-hooks target=i386 common folder

	[ "$1" = x86_64 ] || hooks=riscv-hooks target=riscv
	common=$(cat "$RIG"/qemu/{common.patch,speed.patch,configure-options,*.mak} | digest)
	folder=$SPT_CACHE/qemu-$1-$(cat - "$RIG/qemu/$hooks".* <<<"$common" | digest)
	cached "$folder" build_qemu "$1" "$hooks" "$target" "$SPT_CACHE/qemu-tree-$common"
	# shellcheck disable=SC2034 # the result
	QEMU=$folder/qemu-system-$1
}

# dependency PACKAGE PREFIX: prints the dependency whose name starts so.
dependency() {
	apt-cache -c apt/config depends "$1" |
		sed -n "s/^ *Depends: \($2.*\)/\1/p" | grep . ||
		die "apt offers no $1 that depends on $2* in Debian $RIG_RELEASE"
}

# prepare_kernel ROOT RELEASE COMMON-HEADERS: makes unpacked packages fit for a guest.
prepare_kernel() {
	local root=$1 release=$2 common=$3 headers=linux-headers-$2

	echo "$release" >"$root/release"
	# Drivers for devices that the guest cannot have: perf spends 12 seconds listing them.
	(
		cd "$root/lib/modules/$release/kernel" || exit
		printf '%s\n' sound drivers/* net/* |
			grep -vxE 'drivers/(acpi|block|char|pci|virtio)|net/9p' | xargs rm -r
	)
	depmod -b "$root" "$release"
	# The headers expect to be in /usr/src, and pahole to be installed.
	echo "include \$(dir \$(lastword \$(MAKEFILE_LIST)))../$common/Makefile" \
		>"$root/usr/src/$headers/Makefile"
	sed -i /CONFIG_DEBUG_INFO_BTF_MODULES/d \
		"$root/usr/src/$headers/include/config/auto.conf"

	# What the guest loads to reach this machine's files, ready for insmod.
	mkdir "$root/boot-modules"
	modprobe -C /dev/null -d "$root" -S "$release" --show-depends \
		-a virtio_pci 9pnet_virtio 9p |
		awk '$1 == "insmod" && !seen[$2]++ { printf "%02d %s\n", NR, $2 }' |
		while read -r order module; do
			xz -dcf "$module" >"$root/boot-modules/$order.ko"
		done
}

# Unpacks the newest kernel of a series. Installing it would change how this
# machine boots.
unpack_kernel() {
	local root=$1 series=$2 flavour image release headers common kbuild package

	say "fetching Debian's $series kernel: once, about a minute"
	use_private_apt deb
	flavour=$series-amd64
	[ "$series" != 6.1 ] || flavour=amd64
	image=$(dependency "linux-image-$flavour" "linux-image-${series%-rt}\.")
	release=${image#linux-image-}
	headers=linux-headers-$release
	common=$(dependency "$headers" linux-headers-)
	kbuild=$(dependency "$headers" linux-kbuild-)
	quietly apt-get -c apt/config download "$image" "$headers" "$common" "$kbuild"
	for package in *.deb; do
		dpkg-deb -x "$package" "$root"
	done
	prepare_kernel "$root" "$release" "$common"
}

# use_kernel NAME MAKER [ARGUMENT...]: sets $KERNEL_ROOT, $KERNEL_RELEASE and $KDIR.
use_kernel() {
	KERNEL_ROOT=$SPT_CACHE/linux-$1

	cached "$KERNEL_ROOT" "${@:2}"
	KERNEL_RELEASE=$(<"$KERNEL_ROOT/release")
	# shellcheck disable=SC2034 # the result
	KDIR=$KERNEL_ROOT/usr/src/linux-headers-$KERNEL_RELEASE
}

# need_kernel SERIES
need_kernel() {
	use_kernel "$1-$(declare -f unpack_kernel prepare_kernel | digest)" unpack_kernel "$1"
}

# extract_vmlinux FOLDER BZIMAGE: the boot header says where the compressed kernel lies.
extract_vmlinux() {
	local sectors offset

	sectors=$(od -An -tu1 -j$((0x1f1)) -N1 "$2")
	offset=$(od -An -tu4 -j$((0x248)) -N4 "$2")
	xz -dc --single-stream <(tail -c +$(((sectors + 1) * 512 + offset + 1)) "$2") >"$1/vmlinux"
}

# need_kernel_image WAKES: sets $KERNEL_IMAGE. A guest would spend half of its boot on the xz of
# Debian's 6.1, so that kernel starts from its ELF file. It then has no KASLR; the others have.
# A guest that WAKES cannot: QEMU would load the file again, over the sleeping kernel.
need_kernel_image() {
	KERNEL_IMAGE=$KERNEL_ROOT/boot/vmlinuz-$KERNEL_RELEASE
	[[ $KERNEL_RELEASE == 6.1.*-amd64 && $1 == false ]] || return 0
	cached "$KERNEL_ROOT/uncompressed" extract_vmlinux "$KERNEL_IMAGE"
	KERNEL_IMAGE=$KERNEL_ROOT/uncompressed/vmlinux
}
