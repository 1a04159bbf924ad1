# SPDX-License-Identifier: GPL-2.0 OR MIT

# The self-test finds its workload's functions by name, also in a stripped program.
$(BUILD)/spt: private LIBS += '-Wl,--export-dynamic-symbol=selftest_mark_*'
