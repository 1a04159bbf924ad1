#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# guest/first-run.sh on the CPUs that its default run has no time for.
SPT_OTHER_CPUS=1 exec "$(dirname "$0")/../guest/first-run.sh"
