/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options that select threads, CPUs and calls. */
#ifndef SPT_TOOLS_CLI_FILTERS_H
#define SPT_TOOLS_CLI_FILTERS_H

#include "tools/cli/input.h"

/* Adds to input->selection. Returns INPUT_OK or an exit status. */
int take_filter(struct input *input, int option, const char *value);
/* Call after the trace is opened. Fails if the filters cannot match anything in it. */
int check_filters(const struct input *input);
bool has_filters(const struct input *input);

#endif
