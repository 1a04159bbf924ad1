#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# guest/pt-model.sh for the other pairs of kernel and CPU, and for a ToPA with one entry.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/guest/pt-model/steps.sh
. "$TOP/selftests/guest/pt-model/steps.sh"

add_guest 6.1 --kernel 6.1 --cpu skylake --log-steps -- kernel snapshots
add_guest 6.12 --kernel 6.12 --cpu hybrid --log-steps -- user filter long
add_guest broadwell --kernel 6.12 --cpu broadwell --log-steps -- long
run_tests
