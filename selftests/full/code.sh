#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The whole machine as a stream, in which the recorder traces all its own work.
SPT_RECORD_OPTION=--timing=mtc SPT_TESTS=${SPT_TESTS:-pipeline|patches|no_harm} \
	exec "$(dirname "$0")/../guest/code.sh"
