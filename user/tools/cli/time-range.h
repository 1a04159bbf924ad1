/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_CLI_TIME_RANGE_H
#define SPT_TOOLS_CLI_TIME_RANGE_H

#include "tools/cli/input.h"

/* Takes seconds, or a number with a unit: "12ms". */
bool parse_nanoseconds(const char *text, u64 *nanoseconds);

/* Turns input->time_range into input->selection. Returns ARGUMENTS_OK or an exit status. */
int select_time_range(struct input *input);

#endif
