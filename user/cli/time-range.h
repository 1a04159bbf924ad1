/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_CLI_TIME_RANGE_H
#define SPT_CLI_TIME_RANGE_H

#include "cli/input.h"

/* Turns input->time_range into input->selection. Returns INPUT_OK or an exit status. */
int select_time_range(struct input *input);

#endif
