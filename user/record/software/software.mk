# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The parts of the software tracer that are not C files of the project.

ifdef IS_X86_64
SOFTWARE := $(BUILD)/user/record/software

$(ARCHIVE): $(SOFTWARE)/runtime.o $(SOFTWARE)/syscall-table.o

$(SOFTWARE)/runtime.o: user/record/software/runtime.S user/record/software/layout.h
	@mkdir -p $(@D)
	$(CC) -Iuser $(CPPFLAGS) -c -o $@ $<

$(SOFTWARE)/syscall-table.c:
	@mkdir -p $(@D)
	{ echo 'const char *const syscall_names[512] = {'; \
	  $(CC) $(CPPFLAGS) -dM -E -include asm/unistd_64.h -x c /dev/null | \
		sed -n 's/^.define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p'; \
	  echo '};'; } >$@

$(SOFTWARE)/syscall-table.o: $(SOFTWARE)/syscall-table.c
	$(CC) $(CFLAGS) -c -o $@ $<
endif
