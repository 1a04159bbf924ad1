#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# simple-pt's files of one process decode to what libipt makes of the same run.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
. "$TOP/selftests/emulator.sh"
. "$TOP/selftests/ptout.sh"

# The program is PIE, and its code and its libraries' lie at file offsets other than 0.
test_each_form_of_line() {
	local form

	for form in 812.000137 early old; do
		make_ptout "$form" "$PROGRAMS/nested"
		expect_decoded ptout
		expect_no_match err 'warning|cannot'
		spt decode ptout >calls
		expect_equal "$(grep -c '\[000\] nested-4711 .* inner();' calls)" 6
	done
}

# QEMU 7 has no vDSO, so this trace comes from the software source.
test_the_vdso_is_found_beside_the_sideband() {
	local address length code

	spt record --source=software -- date >/dev/null
	"$TOOLS/libipt-decode" spt.data "$(streams)" >expected
	read -r address length code < <(sed -n \
		's/.* address=\(\S*\) length=\(\S*\) .* path=.vdso. code=\(\S*\).*/\1 \2 \3/p' spt.data/sideband)
	cp spt.data/*.trace moved.0
	{
		mapping_lines 812.5 4711 1a2b4000
		mapping_line 812.6 4711 1a2b4000 "$address" 0 "$length" "$PWD/ptout.vdso.so"
	} >moved.sideband
	expect_status 1 spt decode --strict moved
	expect_match err 'cannot find .*/ptout.vdso.so'

	# A later trace has taken the name that the sideband gives.
	cp /bin/true ptout.vdso.so
	cp "spt.data/code/$code" moved.vdso.so
	expect_decoded moved
	expect_no_match err 'cannot find|changed after'
	sptarchive moved
	mkdir unpacked
	tar xzf moved.tar.gz -C unpacked
	rm moved.vdso.so
	expect_decoded --sideband unpacked/moved.sideband --symfs unpacked moved
}

test_offsets_corrected_to_hex() {
	make_ptout 812.5 "$PROGRAMS/nested"
	awk -F'[ \t]' '/^812/ { $5 = sprintf("%x", $5) } 1' ptout.sideband >hex
	expect_decoded --sideband hex --pt ptout.0
}

test_a_file_at_its_own_addresses() {
	make_ptout early "$PROGRAMS/nested-static"
	printf '0.0 0 0 0 0\t%s\n' "$PROGRAMS/nested-static" >ptout.sideband
	expect_decoded ptout
}

test_ways_to_name_the_files() {
	local name

	make_ptout early "$PROGRAMS/nested-static"
	mv ptout.0 ptout.10
	touch ptout.maps ptout.cpuid ptout.010
	for name in ptout ptout. "$PWD/ptout" ptout.sideband ptout.maps ptout.10; do
		expect_decoded "$name"
	done
	expect_match err 'one CPU; name ptout to read them all'
	expect_decoded --sideband ptout.sideband --pt ptout.10
	cp ptout.10 ptout.2
	expect_equal "$(spt packets ptout | grep '^#' | xargs)" "# ptout.2 # ptout.10"
	expect_equal "$(stat_value instructions ptout)" $((2 * $(wc -l <expected)))
	expect_decoded ptout.2
	expect_decoded --stream ptout.2 ptout
	mv ptout.sideband elsewhere
	expect_decoded --sideband elsewhere --stream ptout.2 ptout
}

test_missing_parts_are_named() {
	make_ptout early "$PROGRAMS/nested-static"
	expect_status 2 spt decode --sideband ptout.sideband
	expect_match err 'add --pt'
	expect_status 1 spt decode --sideband ptout.sideband spt.data
	expect_match err 'has its own sideband'
	expect_status 1 spt decode --symfs nowhere ptout
	expect_match err 'nowhere is not a directory'
	expect_status 1 spt decode --sideband ptout.0 --pt ptout.0
	expect_match err 'ptout.0 is not text'
	expect_status 1 spt decode --sideband expected --pt ptout.0
	expect_match err 'expected is not a sideband'
	rm -r spt.data
	expect_status 1 spt decode
	expect_match err 'name ptout to read'
	mv ptout.0 lone.0
	expect_status 1 spt decode ptout
	expect_match err 'ptout.sideband has no trace beside it'
	expect_status 1 spt decode lone
	expect_match err 'lone.sideband is missing'
}

test_a_bad_line_loses_only_itself() {
	make_ptout early "$PROGRAMS/nested-static"
	printf '1.5 7 1000 4g0000 0 1000\t/bin/true\nmeta colour blue\n' >>ptout.sideband
	expect_status 1 spt decode --show=ips ptout
	expect_same expected out
	expect_match err 'ptout.sideband:8: the address is not a hex number'
	expect_match err 'skipped 1 meta line with unknown keys'
}

test_saved_on_windows() {
	make_ptout 812.5 "$PROGRAMS/nested"
	sed -i '1s/^/\xef\xbb\xbf/; s/$/\r\n \r/' ptout.sideband
	expect_decoded ptout
}

# ticks INPUT...: the ticks that each instruction ran at.
ticks() {
	spt decode --tsc --show=insns "$@" | awk '!/^#/ { print $1 }'
}

test_meta_lines_set_the_clocks() {
	make_ptout early "$PROGRAMS/nested-static"
	ticks spt.data >expected
	ticks ptout >out
	expect_same expected out
	expect_equal "$(spt decode ptout | tail -1 | cut -c-16)" "$(spt decode | tail -1 | cut -c-16)"
	# As sptcmd really leaves them: the ratio is only in ptfeature's output.
	sed -i /tsc_ratio/d ptout.sideband
	printf 'Supports PT\nTSC ratio:\t\t        1 40\n' >ptout.cpuid
	ticks ptout >out
	expect_same expected out
	sed -i 's/mtc_freq 4/mtc_freq 0/' ptout.sideband
	expect_status 0 spt decode ptout
	expect_match err 'MTC packets are unused'
	ticks --mtc-freq 3 ptout >out
	expect_same expected out
}

test_paths_with_spaces() {
	local copy="$PWD/my tools_[1]/a b"

	make_ptout 812.5 "$PROGRAMS/nested-static"
	install -D "$PROGRAMS/nested-static" "$copy"
	sed -i "s|\t.*|\t$copy|" ptout.sideband
	expect_decoded ptout
	# sptsideband.py spells it so.
	sed -i "s|\t.*|\t${copy// /_}|" ptout.sideband
	expect_decoded ptout
}

test_symfs() {
	cp "$PROGRAMS/nested" program
	make_ptout 812.5 "$PWD/program"
	mkdir -p flat "tree$PWD"
	cp program flat
	mv program "tree$PWD"
	expect_status 0 spt decode ptout
	expect_match err "cannot find 1 of its 3 files, such as $PWD/program; .* --symfs"
	expect_match err "no code at this address, in $PWD/program"
	# Neither a rebuilt program at the old place nor a namesake is preferred.
	cp "$PROGRAMS/flow" program
	cp "$PROGRAMS/flow" tree/program
	expect_decoded --symfs tree ptout
	expect_decoded --symfs flat ptout
	sed -i '/path=[^ ]*program /s/ code=.*//' spt.data/sideband
	expect_decoded --symfs flat spt.data
}

test_a_deleted_file_is_not_its_successor() {
	cp "$PROGRAMS/nested-static" program
	make_ptout early "$PWD/program"
	sed -i '$s/$/ (deleted)/' ptout.sideband
	expect_status 1 spt decode ptout
	expect_match err 'cannot find 1 of its 1 file,'
	expect_decoded --symfs . ptout
}

test_names_from_another_file() {
	make_ptout early "$PROGRAMS/nested-static"
	objcopy --only-keep-debug "$PROGRAMS/nested-static" names
	strip -o code "$PROGRAMS/nested-static"
	sed -i 's|\t.*|\tnames:code|' ptout.sideband
	expect_equal "$(spt decode --strict ptout | grep -c ' inner();')" 6
	expect_equal "$(sptdecode -e names:code -p ptout.0 | grep -c -e '-> inner$')" 6
}

run_tests
