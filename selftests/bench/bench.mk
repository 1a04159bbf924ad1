# SPDX-License-Identifier: GPL-2.0 OR MIT

build/selftests/bench/zlib: selftests/bench/zlib.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -Wall -o $@ $< -lz

build/selftests/bench/forks build/selftests/bench/jitdump: build/%: %.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_CFLAGS) -static -o $@ $<
