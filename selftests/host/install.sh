#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What "make install" puts in a prefix, used from there; and spt selftest.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

make_in() {
	make -s -C "$TOP" "$@" PREFIX="$prefix"
}

# It is made in one place and used in another, as a package is.
use_installation() {
	prefix="$SHARED/pré fix"
	if mkdir "$SHARED/staged" 2>/dev/null; then
		make_in install DESTDIR="$SHARED/staged"
		mv "$SHARED/staged$prefix" "$prefix"
	fi
	PATH=$prefix/bin:/usr/bin:/bin
}

test_programs() {
	local name

	use_installation
	spt record -- true
	spt decode --strict >calls
	expect_match calls ' exit\(\)'
	for name in sptdecode fastdecode ptfeature; do
		"$name" --help >help
		expect_match help "^Usage: $name"
	done
	grep -rlF "$TOP/build/spt" "$prefix" >leaks || true
	expect_equal "$(<leaks)" ''
}

test_each_option_is_in_a_man_page() {
	local command

	use_installation
	for command in $(spt --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
		spt "$command" --help | grep -oE -- '--[a-z][-a-z]*' | sort -u >expected
		sed 's/\\-/-/g' "$prefix/share/man/man1/spt-$command.1" >page
		grep -oE -- '--[a-z][-a-z]*' page | sort -u | comm -23 expected - >missing
		expect_equal "$command $(<missing)" "$command "
		expect_match page "^spt-$command - [a-z]"
	done
	[[ -s $prefix/share/man/man1/sptcmd.1 && -s $prefix/share/doc/spt/decoding.md ]]
	expect_match "$prefix/share/doc/spt/README.md" '\]\(decoding\.md\)'
}

# completions WORD...: of the last one.
completions() {
	local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()

	_spt spt "${@: -1}" "${@: -2:1}" || true
	echo "${COMPREPLY[*]}"
}

test_completion() {
	use_installation
	# shellcheck source=scripts/packaging/completion.sh
	. "$prefix/share/bash-completion/completions/spt"
	set +o pipefail
	expect_equal "$(completions spt re)" 'record report'
	expect_equal "$(completions spt report --call)" '--callees --callers'
	expect_equal "$(completions spt decode --str)" '--stream --strict'
	expect_equal "$(completions spt decode --show = i)" 'insns ips'
	expect_equal "$(completions spt record -- sptdum)" 'sptdump'
}

test_library_through_pkg_config() {
	use_installation
	export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
	eval "cc \"\$TOP/selftests/guest/clients/ten-lines.c\" -o shared $(pkg-config --cflags --libs spt)"
	eval "cc \"\$TOP/selftests/guest/clients/ten-lines.c\" -o static $(pkg-config --cflags --libs --static spt |
		sed 's/-lspt/-l:libspt.a/')"
	readelf -d shared >needed
	expect_match needed 'libspt\.so\.0'
	expect_equal "$(nm static | grep -c ' T spt_open')" 1
	expect_equal "spt $(pkg-config --modversion spt)" "$(spt --version)"
}

# selftests/full/packages.sh has DKMS build it.
test_module_source_has_its_headers() {
	local header

	prefix=$PWD
	make_in install-dkms
	cd src/spt-*
	grep -rhoP '^#include "\K[^"]*' kernel | grep -vx compat/features.h | sort -u >headers
	expect_match headers '^simple-pt\.h$'
	while read -r header; do
		[[ $(find include kernel -path "*/${header#../}") ]] || fail "$header is missing"
	done <headers
}

test_uninstall() {
	use_installation
	cp -a "$prefix" copy
	prefix=$PWD/copy
	echo mce:mce_record >>copy/etc/spt/rasd.cfg
	touch copy/bin/other
	make_in uninstall
	expect_equal "$(find copy ! -type d | sort | xargs)" 'copy/bin/other copy/etc/spt/rasd.cfg'
	[[ ! -e copy/lib/spt && ! -e copy/share/doc/spt ]]
}

test_selftest_in_a_stripped_program() {
	use_installation
	cp -a "$prefix" copy
	strip copy/bin/spt
	TMPDIR=$PWD expect_status 0 copy/bin/spt selftest --source=emulator
	expect_match out '^4 of 4 passed$'
	expect_equal "$(echo spt-selftest.*)" 'spt-selftest.*'
}

# This emulator runs a shorter workload than it is asked to.
test_selftest_notices_a_wrong_trace() {
	local qemu

	use_installation
	qemu=$(spt info | sed -n 's/.* under QEMU, such as //p')
	mkdir bin
	# shellcheck disable=SC2016
	printf '%s\n' '#!/bin/bash' "exec -a qemu-x86_64 '$qemu' "'"${@/#10000/9000}"' >bin/qemu-x86_64
	chmod +x bin/qemu-x86_64
	TMPDIR=$PWD PATH=$PWD/bin:$PATH expect_status 1 spt selftest --source=emulator
	expect_match out "user space.* FAILED: call [0-9]+ is of 'half'"
	expect_match out "^0 of 4 passed; the captures that failed are in $PWD/spt-selftest"
	spt stat --strict spt-selftest.*/0
}

run_tests
