# SPDX-License-Identifier: GPL-2.0 OR MIT
# Unoptimised, so that each function stays one and has a frame.

build/selftests/programs/spin build/selftests/programs/spin-static: private PROGRAM_CFLAGS += -O0
