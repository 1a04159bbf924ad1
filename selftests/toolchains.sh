# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The programs of toolchains/, as real toolchains build them. For after lib.sh.
#
# A build's name is its compiler, and then words that choose options: "clang++-O2-lld-lto".

QUICK_BUILDS=(gcc-O2 g++-O2-mold-lto clang++-O2-lld-split musl-O2 musl-O2-static-stripped
	rustc-O2 go ocaml)
FULL_BUILDS=(
	gcc-O0 gcc-O2-stripped gcc-O2-static gcc-O2-static-stripped gcc-O2-lto gcc-O2-thunks
	gcc-O2-thunks-stripped gcc-O2-inlinethunks
	clang-O0-mold clang-O2-lld-lto clang-O2-parts clang-O2-retpoline
	musl-O0 g++-O0 g++-O2 g++-O2-stripped g++-O2-static-stripped g++-O2-split clang++-O0
	clang++-O2-lld-lto clang++-O2-parts rustc-O0 rustc-O2-lto rustc-O2-stripped go-O0 go-pie
	go-stripped ocaml-stripped
)

toolchain_builds() {
	printf '%s\n' "${QUICK_BUILDS[@]}" ${SPT_FULL:+"${FULL_BUILDS[@]}"}
}

# toolchain_option COMPILER WORD: what the compiler calls it.
toolchain_option() {
	case $1:$2 in
	*:stripped) ;;
	rustc:O?) echo "-Copt-level=${2#O}" ;;
	rustc:lto) echo -Clto ;;
	go:O0) echo '-gcflags=all=-N -l' ;;
	go:pie) echo -buildmode=pie ;;
	*:O? | *:static) echo "-$2" ;;
	*:lld | *:mold) echo "-fuse-ld=$2" ;;
	*:lto) echo -flto ;;
	*:split) echo -gsplit-dwarf ;;
	*:parts) echo -fbasic-block-sections=all ;;
	*:retpoline) echo -mretpoline ;;
	*:thunks) printf '%s\n' -mindirect-branch=thunk -mfunction-return=thunk ;;
	*:inlinethunks) printf '%s\n' -mindirect-branch=thunk-inline -mfunction-return=thunk-inline ;;
	*) fail "no option of $1 is called $2" ;;
	esac
}

# compile_build NAME, in the folder of its sources.
compile_build() {
	local compiler=${1%%-*} words word options=()

	IFS=- read -ra words <<<"$1"
	for word in "${words[@]:1}"; do
		mapfile -tO "${#options[@]}" options < <(toolchain_option "$compiler" "$word")
	done
	case $compiler in
	rustc) rustc --edition 2021 -g "${options[@]}" -o program workload.rs ;;
	go) GOCACHE=$TOP/build/go-cache go build "${options[@]}" -o program workload.go ;;
	ocaml) ocamlopt -g -I +unix unix.cmxa -o program workload.ml ;;
	*++) "$compiler" -g -pthread "${options[@]}" -o program workload.cc ;;
	*) "${compiler/musl/musl-gcc}" -g -pthread "${options[@]}" -o program workload.c ;;
	esac
}

# build_program NAME: makes ./NAME, and ./NAME.unstripped if that is stripped. Several test files
# want the same builds, so these are kept until their sources change.
build_program() {
	local folder=$TOP/build/toolchains/$1 sources=("$TOP"/selftests/toolchains/workload.*) sum

	mkdir -p "$folder"
	sum=$(cat "${sources[@]}" "${BASH_SOURCE[0]}" | sha256sum)
	(
		cd "$folder" && flock 9 || exit
		[[ ! -e sum || $(<sum) != "$sum" ]] || exit 0
		cp "${sources[@]}" . && compile_build "$1" && echo "$sum" >sum
	) 9>"$folder/lock"
	cp "$folder/program" "$1"
	[[ $1 != *-stripped ]] || { cp "$1" "$1.unstripped" && strip "$1"; }
}
