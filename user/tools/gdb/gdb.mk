# SPDX-License-Identifier: GPL-2.0 OR MIT

# The assembler takes this in, so the compiler's list of dependencies lacks it.
$(BUILD)/user/tools/gdb/launch.o: user/tools/gdb/spt.py
