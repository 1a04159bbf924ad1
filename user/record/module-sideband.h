/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns the module's ftrace events into a capture's sideband, through a private instance. */
#ifndef SPT_RECORD_MODULE_SIDEBAND_H
#define SPT_RECORD_MODULE_SIDEBAND_H

#include "capture/writer.h"

struct module_sideband;

/* NULL if ftrace can be used. Else the blocker and the next step, to be freed. */
char *module_sideband_probe(void);

/* The caller must own the module's trace until it has closed the result. */
struct module_sideband *module_sideband_open(struct capture_writer *capture);
/* Moves the events so far into the capture, with the code that they map. */
void module_sideband_drain(struct module_sideband *sideband);
void module_sideband_close(struct module_sideband *sideband);

#endif
