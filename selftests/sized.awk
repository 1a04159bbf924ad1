# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The words in which sized.sh describes its inputs. Addresses stay below 2^31, as mawk's %x wants.

BEGIN {
	# The program that sized.sh assembles. Each leaf is a return.
	MAIN = 4198400; HANDLE = MAIN + 4; LEAVES = MAIN + 16
	ELSEWHERE = 1073741824
	now = 1000
}

# Records of the sideband

function record(kind, fields) {
	print kind " time=" ++now " " fields >"spt.data/sideband"
}

function map(kind, pid, address, size, offset, name) {
	record(kind, sprintf("pid=%d tid=%d address=%d length=%d offset=%d path=/%s name=%s code=program",
		pid, pid, address, size, offset, name, name))
}

function process(pid) {
	record("exec", "pid=" pid " tid=" pid " comm=sized")
	map("mmap", pid, MAIN, 16777216, 4096, "program")
}

function run(pid, tid) {
	record("switch", "cpu=0 pid=" pid " tid=" tid)
}

# Packets, for libipt-encode

function sync(address) {
	printf "psb\ntsc %x\nmode.exec 64-bit\nfup %x\npsbend\n", ++now, address
	since_sync = 0
}

function go(address) {
	printf "tip %x\n", address
	if (++since_sync == 300)
		sync(address)
}

# One call of handle(), in which it calls the address.
function call(address) {
	printf "tsc %x\n", now += 10
	go(HANDLE); go(address); go(HANDLE + 2); go(MAIN + 2)
}

# Binary files, as hex for basenc

function u32(value) {
	return sprintf("%02X%02X%02X%02X", value % 256, int(value / 256) % 256,
		int(value / 65536) % 256, int(value / 16777216))
}

function u64(value) {
	return u32(value) u32(0)
}

function perf_record(type, body) {
	print u32(type) substr(u32(2), 1, 4) substr(u32(8 + length(body) / 2), 1, 4) body
}

# PERF_RECORD_HEADER_ATTR: cpu-clock, with each sample's address, thread, time and call chain.
function perf_event() {
	perf_record(64, u32(1) u32(64) u64(0) u64(1) u64(39) u64(0) u64(0) u64(0) u64(0))
}

# A piped perf.data, whose process 1 has mapped /program.
function perf_begin() {
	print "50455246494C4532" u64(16)
	perf_event()
	perf_record(1, u32(1) u32(1) u64(MAIN) u64(16777216) u64(4096) "2F70726F6772616D" u64(0))
}

function perf_sample(first_leaf, depth,    chain, i) {
	for (i = 0; i < depth; i++)
		chain = chain u64(LEAVES + first_leaf + i)
	perf_record(9, u64(LEAVES + first_leaf) u32(1) u32(1) u64(++now) u64(depth) chain)
}

# Lines of a console log

function exclusive_or(a, b,    bit, result) {
	for (bit = 1; a || b; bit *= 2) {
		result += (a + b) % 2 * bit
		a = int(a / 2); b = int(b / 2)
	}
	return result
}

function prepare_crc(    byte, i, crc) {
	for (byte = 0; byte < 256; byte++) {
		CODE[sprintf("%c", byte)] = byte
		for (i = 0; i < 256; i++)
			XOR[byte * 256 + i] = exclusive_or(byte, i) + 0
		crc = byte * 2^24
		for (i = 0; i < 8; i++)
			crc = exclusive_or(crc * 2 % 2^32, crc >= 2^31 ? 79764919 : 0)
		for (i = 0; i < 4; i++)
			CRC[byte * 4 + i] = int(crc / 256^(3 - i)) % 256
	}
}

function log_line(text,    a, b, c, d, i, row) {
	if (!("A" in CODE))
		prepare_crc()
	a = b = c = d = 255
	for (i = 1; i <= length(text); i++) {
		row = 4 * XOR[a * 256 + CODE[substr(text, i, 1)]]
		a = XOR[b * 256 + CRC[row]]; b = XOR[c * 256 + CRC[row + 1]]
		c = XOR[d * 256 + CRC[row + 2]]; d = CRC[row + 3]
	}
	printf "[   22.117125] %s<%02x%02x%02x%02x>\n", text, a, b, c, d
}
