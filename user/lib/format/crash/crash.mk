# SPDX-License-Identifier: GPL-2.0 OR MIT
# libkdumpfile is loaded when it is needed, under the name that a link would have recorded.

KDUMPFILE_SONAME = $(shell objdump -p "$$($(CC) -print-file-name=libkdumpfile.so)" 2>/dev/null | \
	sed -n 's/^ *SONAME *//p')

$(BUILD)/user/lib/format/crash/vmcore.o: SPT_CFLAGS += $(KDUMPFILE_SONAME:%=-DKDUMPFILE_SONAME='"%"')
