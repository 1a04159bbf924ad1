#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# perf records in a guest. What it decodes, what spt does and what the model ran must agree.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/guest/pt-model/steps.sh
. "$TOP/selftests/guest/pt-model/steps.sh"

add_guest 6.1 --kernel 6.1 --cpu skylake --log-steps -- user filter stop long
add_guest 6.12 --kernel 6.12 --cpu hybrid --log-steps -- kernel ptwrite snapshots
run_tests
