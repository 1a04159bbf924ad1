# SPDX-License-Identifier: GPL-2.0 OR MIT

# The assembler takes these in, so the compiler's list of dependencies lacks them.
$(BUILD)/user/tools/export/html.o: $(wildcard user/tools/export/page/*)
