# SPDX-License-Identifier: GPL-2.0 OR MIT
# What stress.sh runs inside its guests. Fixed addresses make its functions easy to filter by.

selftests: build/selftests/full/stress

build/selftests/full/stress: $(wildcard selftests/full/stress/*.[ch]) include/simple-pt.h
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_CFLAGS) -static -o $@ $(filter %.c,$^)
