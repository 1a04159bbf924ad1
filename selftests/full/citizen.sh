#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# guest/citizen.sh on the CPUs that its default run has no time for.
SPT_GUESTS='6.12-skylake-reboot 6.1-goldmont-kexec' exec "$(dirname "$0")/../guest/citizen.sh"
