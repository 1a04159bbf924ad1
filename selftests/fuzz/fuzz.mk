# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# make fuzzers    libFuzzer targets under ASan and UBSan, in build/fuzz/selftests/fuzz

FUZZERS := $(patsubst %.c,%,$(wildcard selftests/fuzz/*.c))

.PHONY: fuzzers
fuzzers:
	$(MAKE) CC=clang BUILD=build/fuzz CFLAGS="-O1 -g" \
		SANITIZERS="-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all" \
		$(addprefix build/fuzz/,$(FUZZERS))

$(addprefix $(BUILD)/,$(FUZZERS)): $(BUILD)/%: %.c selftests/fuzz/fuzz.h $(ARCHIVE)
	@mkdir -p $(@D)
	$(COMPILE) -fsanitize=fuzzer -Wl,--wrap=diagnose $(LDFLAGS) -o $@ $< $(ARCHIVE) $(LIBS)
