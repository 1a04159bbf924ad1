#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# CoreSight snapshot folders, as debuggers on Linux and Windows save them and as people edit them.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/etm.sh
. "$TOP/selftests/etm.sh"

# Each of two cores runs all of the log.
use_snapshot() {
	use_arm
	encode_arm framed
}

# expect_log CAPTURE [CORE]
expect_log() {
	expect_status 0 spt decode --show=ips --strict -C "${2:-1}" "$1"
	expect_same out log
}

# expect_refusal FILE SED-SCRIPT REGEX
expect_refusal() {
	cp -r snapshot edited
	sed -i "$2" "edited/$1"
	expect_status 1 spt stat edited
	expect_match err "$3"
	rm -r edited
}

test_folder_or_a_file_in_it() {
	use_snapshot
	expect_log snapshot/ 0
	expect_log snapshot/snapshot.ini
	expect_log snapshot/trace.bin
	expect_status 1 spt stat snapshot/code.bin
	expect_match err "code.bin is no buffer of ETMv4 or ETE trace .*; name the snapshot's folder"
}

test_saved_on_windows() {
	use_snapshot
	mkdir snapshot/Memory
	mv snapshot/code.bin 'snapshot/Memory/My Code.BIN'
	sed -i 's/^file=code.bin/file=memory\\my code.bin/' snapshot/core?.ini
	sed -i 's/^file=trace.bin/file=C:\\Users\\me\\trace.bin/' snapshot/trace.ini
	sed -i -e '1s/^/\xef\xbb\xbf/' -e 's/$/\r/' snapshot/*.ini
	mv snapshot/snapshot.ini snapshot/Snapshot.INI
	mv snapshot 'my snapshot'
	expect_log 'my snapshot'
}

test_edited_by_hand() {
	use_snapshot
	sed -i -E -e 's/^(TRC\w+)=/\1(id:0x4,size:32)=/' -e 's/^\[.*/\n; a comment\n\U&/' \
		-e 's/^(file)=(.*)/\U\1\E="\2"/' -e 's/^([^=;]*)=(.*)/  \1 = \2  # why/' snapshot/*.ini
	expect_log snapshot
}

test_memory_in_parts_and_under_one_core() {
	use_snapshot
	sed -i '/^.dump/,$d' snapshot/core?.ini
	printf '%s\n' '[dump_low]' file=code.bin address=$ARM_BASE length=0x404 \
		'[dump_high]' file=code.bin address=$((ARM_BASE + 0x404)) offset=0x404 >>snapshot/core0.ini
	expect_log snapshot
	expect_no_match err warning
}

test_two_dumps_for_one_address() {
	use_snapshot
	head -c 4096 /dev/zero >snapshot/secure.bin
	printf '%s\n' '[dump_secure]' file=secure.bin address=$ARM_BASE >>snapshot/core1.ini
	expect_log snapshot
	expect_match err 'warning: .*secure.bin overlaps an earlier memory dump of cpu_1'
}

test_cores_with_different_memory() {
	use_snapshot
	head -c 4096 /dev/zero >snapshot/blank.bin
	sed -i s/code.bin/blank.bin/ snapshot/core0.ini
	expect_log snapshot
	expect_status 1 spt stat --strict -C 0 snapshot
	expect_match err 'in snapshot/blank.bin'
}

test_buffer_in_several_files() {
	use_snapshot
	split -b 1000 -d snapshot/trace.bin snapshot/part
	rm snapshot/trace.bin
	sed -i "s/^file=.*/file=$(cd snapshot && echo part* | tr ' ' ,)/" snapshot/trace.ini
	expect_log snapshot
}

# A trace port puts sync words between frames and within them. The probe adds 8 bytes to each 504.
test_captured_from_a_trace_port() {
	use_snapshot
	perl -0777 -pe 's/(.{6})(.{10})/\xff\xff\xff\x7f$1\xff\x7f$2/gs; $_ = "\1\2$_"' trace.bin >port.bin
	expect_status 0 spt decode --show=ips --strict --etm port.bin --framing tpiu --trace-id 11 --elf bare
	expect_same out log
	perl -0777 -pe 's/.{504}/$&12345678/gs' port.bin >snapshot/trace.bin
	sed -i s/=coresight/=dstream_coresight/ snapshot/trace.ini
	expect_log snapshot
}

test_absent_device_is_named_and_its_trace_skipped() {
	use_snapshot
	rm snapshot/etm0.ini
	expect_log snapshot
	expect_match err 'the snapshot lists snapshot/etm0.ini, which is missing'
	expect_match err 'skipped .* from the source with ID 0x10'
}

test_mistakes_get_file_place_and_remedy() {
	use_arm
	encode_arm
	expect_refusal snapshot.ini /metadata/d 'snapshot.ini names no trace; add metadata=FILE'
	expect_refusal core0.ini 's/^address=.*/address=40g000/' "core0.ini:7: address is '40g000', which is no number"
	expect_refusal core0.ini /^address/d 'core0.ini:6: \[dump1\] has no address'
	expect_refusal etm0.ini /TRCIDR2/d 'etm0.ini has no TRCIDR2.*add it under \[regs\]'
	expect_refusal etm0.ini 's/=ETM4/=PTM1.1/' "has trace of the kind 'PTM1.1'"
	expect_refusal etm0.ini '2s/=/ /' 'etm0.ini:2: .* is neither \[SECTION\] nor NAME=VALUE'
	expect_refusal trace.ini s/trace.bin/gone.bin/ 'gone.bin: No such file.*copy that trace buffer'
	expect_refusal trace.ini s/=source_data/=other/ "has the format 'other'"
	expect_refusal trace.ini 's/^ETM_0=.*/ETM_0=ETR/' 'gives none of its buffers to ETM_0'
}

run_tests
