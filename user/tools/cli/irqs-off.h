/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_CLI_IRQS_OFF_H
#define SPT_TOOLS_CLI_IRQS_OFF_H

#include "tools/cli/input.h"
#include "tools/views/report.h"

/* "spt report --irqs-off", for an open @input. Returns the exit status. */
int report_irqs_off(struct input *input, const struct report_options *options);

#endif
