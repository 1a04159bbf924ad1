#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The linters, with all the time that clang's analyzer likes to take.
SPT_ANALYZER_NODES=225000 exec "$(dirname "$0")/../../scripts/lint"
