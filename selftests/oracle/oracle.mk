# SPDX-License-Identifier: GPL-2.0 OR MIT
# The plugin for qemu-user that logs the true call stacks.

programs: build/selftests/oracle/stack-log.so

build/selftests/oracle/stack-log.so: selftests/oracle/stack-log.c user/record/emulator/x86-branch.c \
		user/record/emulator/plugin/public/interface.c \
		$(addprefix user/,lib/base/alloc.c lib/base/text.c console/message.c console/progress.c) \
		selftests/rig/plugin.h
	@mkdir -p $(@D)
	$(CC) $(SPT_CFLAGS) -Iselftests $(CFLAGS) -fPIC -fvisibility=hidden -shared -o $@ \
		$(filter %.c,$^) -liberty
