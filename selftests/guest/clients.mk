# SPDX-License-Identifier: GPL-2.0 OR MIT
# The programs that clients.sh runs inside its guests. Unoptimised, so that every call stays one.

CLIENTS := build/selftests/guest/clients

ifeq ($(BUILD),build)
selftests: $(CLIENTS)/ten-lines $(CLIENTS)/library-use
endif

$(CLIENTS)/ten-lines: selftests/guest/clients/ten-lines.c build/libspt.so
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_CFLAGS) -O0 -o $@ $< -Lbuild -lspt -Wl,-rpath,'$$ORIGIN/../../..'

$(CLIENTS)/library-use: selftests/guest/clients/library-use.c build/libspt.a
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_CFLAGS) -O0 -o $@ $^ -Wl,--wrap=realloc $(LIBSPT_LIBS)
