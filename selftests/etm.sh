# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of Arm's ETMv4 and ETE, after lib.sh.

ARM_BASE=0x400000

# build_arm SEED [OPTION]...: makes "bare" from programs/arm64/bare.c, and QEMU's "log" of its run.
build_arm() {
	aarch64-linux-gnu-gcc -O1 -DSEED="$1" -nostdlib -static -fno-pie -no-pie "${@:2}" \
		-o bare "$TOP/selftests/programs/arm64/bare.c"
	QEMU_SINGLESTEP=1 QEMU_ONE_INSN_PER_TB=1 qemu-aarch64 -d exec,nochain -D /dev/stdout ./bare |
		sed -nE 's|^Trace [^/]*/0*([0-9a-f]+)/.*|\1|p' >log
}

# Makes those two once for all tests of a file. SPT_SEED picks another run.
use_arm() {
	if mkdir "$SHARED/arm" 2>/dev/null; then
		(cd "$SHARED/arm" && build_arm "${SPT_SEED:-1}")
	fi
	cp "$SHARED"/arm/* .
}

# encode_arm OPTION...: what etm-encode writes, and the folder "snapshot" with that.
encode_arm() {
	"$TOOLS/etm-encode" bare log "${SPT_SEED:-1}" "$@"
	if [[ $* == *framed* ]]; then
		make_snapshot bare coresight 0 1
	else
		make_snapshot bare source_data 0
	fi
}

# make_snapshot PROGRAM FORMAT CORE...: the folder "snapshot", from the files trace.bin and registers.
make_snapshot() {
	local core type=ETM4 registers

	registers=$(<registers)
	[[ $registers != *TRCDEVARCH* ]] || type=ETE
	mkdir -p snapshot
	cp trace.bin snapshot
	cp "$1" snapshot/code.bin
	{
		printf '%s\n' '[snapshot]' version=1.0 '[trace]' metadata=trace.ini '[device_list]'
		for core in "${@:3}"; do
			printf '%s\n' "core$core=core$core.ini" "etm$core=etm$core.ini"
			printf '%s\n' '[device]' "name=cpu_$core" class=core type=ARM-AA64 '[dump1]' \
				file=code.bin address=$ARM_BASE >"snapshot/core$core.ini"
			printf '%s\n' '[device]' "name=ETM_$core" class=trace_source type=$type '[regs]' \
				"$registers" "TRCTRACEIDR=0x1$core" >"snapshot/etm$core.ini"
		done
	} >snapshot/snapshot.ini
	{
		printf '%s\n' '[trace_buffers]' buffers=buffer0 '[buffer0]' name=ETB file=trace.bin \
			"format=$2" '[source_buffers]'
		printf 'ETM_%s=ETB\n' "${@:3}"
		echo '[core_trace_sources]'
		for core in "${@:3}"; do
			echo "cpu_$core=ETM_$core"
		done
	} >snapshot/trace.ini
}

# opencsd_ips: the addresses that OpenCSD finds in "snapshot", in a file opencsd.ID for each source.
opencsd_ips() {
	rm -f opencsd.*
	trc_pkt_lister -ss_dir snapshot -decode_only -logstdout -logfilename /dev/null | perl -ne '
		next unless /ID:(\w+);.*INSTR_RANGE.exec range=0x(\w+):.0x(\w+)/;
		open($files{$1}, ">", "opencsd.$1") unless $files{$1};
		for ($at = hex $2; $at < hex $3; $at += 4) { printf { $files{$1} } "%x\n", $at }'
}

# Turns a case's "packets" into the files trace.bin and "script", with addresses for the labels.
assemble_packets() {
	aarch64-linux-gnu-nm program | perl -e '
		%address = map { (split)[2], hex((split)[0]) } <STDIN>;
		sub payload {
			my ($bits, $at) = @_;
			my @bytes = ($at >> 2 & 0x7f, $at >> 9 & 0x7f, unpack "C6", pack "Q<", $at >> 16);

			@bytes[0, 1] = ($bytes[0] | 0x80, $at >> 9 & 0xff) if $bits == 17;
			return map { sprintf "%02x", $_ } @bytes[0 .. int($bits / 8) - 1];
		}
		open PACKETS, "packets"; open SCRIPT, ">script"; open TRACE, ">trace.bin";
		$_ = join "", <PACKETS>;
		s/^start (\w+)$/sync\ntrace-on : 04\naddress $1 el0 : 85 64($1) 30/gm;
		s/^sync$/"a-sync : " . "00 " x 11 . "80\ntrace-info : 01 01 00"/gme;
		s/(\d+)\((\w+)\)/join " ", payload($1, $address{$2} \/\/ hex $2)/ge;
		for (split /\n/) {
			($text, $bytes) = split /\s*:\s*/;
			$text =~ s/ \K[a-z]\b/sprintf "0x%x", $address{$&}/ge;
			print SCRIPT "$text\n" if $text;
			print TRACE map { chr hex } split " ", $bytes;
		}'
}

# build_etm_case FILE: fills the working directory, with the trace in "snapshot". Needs cases.sh.
build_etm_case() {
	touch registers
	split_case "$1"
	aarch64-linux-gnu-as -march=armv8.5-a+tme -o code.o code
	aarch64-linux-gnu-ld -e 0 -z max-page-size=4096 -Ttext="$CASE_ADDRESS" -o program code.o
	assemble_packets
	printf '%s\n' TRCCONFIGR=1 TRCIDR0=0x28000ea1 TRCIDR1=0x4100f443 TRCIDR2=0x488 TRCIDR8=0 |
		awk -F= '!seen[$1]++' registers - >all-registers
	mv all-registers registers
	make_snapshot program source_data 0
}
