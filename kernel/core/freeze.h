/* SPDX-License-Identifier: GPL-2.0 */
/* Freezing and pausing the trace on all CPUs.  The calling contexts are given in freeze.c. */
#ifndef SPT_FREEZE_H
#define SPT_FREEZE_H

#include "core/core.h"

void spt_freeze_start(void);
void spt_freeze_stop(void);
void spt_freeze(unsigned int event, unsigned int trigger, u64 value);
void spt_freeze_locate(unsigned int event, unsigned long address);
void spt_freeze_rearm(bool running);
void spt_freeze_count_missed(u64 hits);
bool spt_frozen_since(u64 time_ns);
bool spt_has_run(void);
bool spt_is_frozen(void);
bool spt_freeze_is_complete(void);
void spt_freeze_describe(struct simple_pt_state *state);
const struct simple_pt_state *spt_freeze_latest(void);
void spt_pause(void);
void spt_resume(void);

#endif
