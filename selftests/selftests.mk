# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# make selftests KSELFTEST=DIR    the test programs; scripts/test supplies kselftest's headers
#
# selftests/host/NAME_test.c    a test of the tools' insides
# selftests/tools/NAME.c        an oracle or a generator that tests run
# selftests/programs/NAME.c     a program to trace, also built as NAME-static; never sanitized

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard selftests/host/*_test.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard selftests/tools/*.c))
PROGRAMS := $(patsubst %.c,build/%,$(wildcard selftests/programs/*.c))
PROGRAM_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -O1 -g -Wall -pthread

.PHONY: selftests test-tools programs
selftests: tools programs test-tools $(UNIT_TESTS)
# Several tests run "make install" at once, which must find nothing left to build.
ifndef SANITIZE
selftests: library $(BUILD)/man/spt.1
endif
test-tools: $(TEST_TOOLS)
programs: $(PROGRAMS) $(PROGRAMS:=-static)

# kselftest's harness does not build under the product's warnings.
$(UNIT_TESTS): private SPT_CFLAGS += -isystem "$(KSELFTEST)" -Iselftests -Wno-error -Wno-shadow \
	-Wno-missing-prototypes -Wno-sign-compare -Wno-missing-field-initializers

$(UNIT_TESTS) $(TEST_TOOLS): $(BUILD)/%: %.c $(ARCHIVE)
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $< $(filter %.o,$^) $(ARCHIVE) $(LIBS) -lipt

$(BUILD)/selftests/tools/iterate: $(BUILD)/libspt.o

build/selftests/programs/%: selftests/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_CFLAGS) -o $@ $<

build/selftests/programs/%-static: selftests/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_CFLAGS) -static -o $@ $<

-include $(UNIT_TESTS:=.d) $(TEST_TOOLS:=.d)
