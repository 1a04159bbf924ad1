# SPDX-License-Identifier: GPL-2.0 OR MIT
# The programs that module.sh runs inside its guests.

MODULE_TEST_PROGRAMS := $(patsubst %.c,build/%,$(wildcard selftests/guest/module/*.c))

selftests: $(MODULE_TEST_PROGRAMS)

$(MODULE_TEST_PROGRAMS): build/%: %.c include/simple-pt.h
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_CFLAGS) -isystem "$(KSELFTEST)" -o $@ $<

# Its traces are decoded without a sideband.
build/selftests/guest/module/scenario: private PROGRAM_CFLAGS += -static
