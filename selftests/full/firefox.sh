#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The tests of the web page once more, in Firefox.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"

need_packages firefox-esr
SPT_BROWSER=firefox exec selftests/host/page.sh
