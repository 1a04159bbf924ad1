# SPDX-License-Identifier: GPL-2.0 OR MIT
# The kernel finds call chains by frame pointers.
build/selftests/programs/nesting-load: private PROGRAM_CFLAGS += -fno-omit-frame-pointer
