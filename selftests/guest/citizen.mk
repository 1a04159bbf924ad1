# SPDX-License-Identifier: GPL-2.0 OR MIT
# What citizen.sh runs inside its guests. Static, so that one file explains its whole trace.

selftests: build/selftests/guest/citizen/scenes

build/selftests/guest/citizen/scenes: selftests/guest/citizen/scenes.c include/simple-pt.h
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_CFLAGS) -static -o $@ $<
