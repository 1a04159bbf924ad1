/* SPDX-License-Identifier: GPL-2.0 */
/* What becomes of the trace when the kernel crashes. */
#ifndef SPT_CRASH_H
#define SPT_CRASH_H

#include "core/core.h"
#include "simple-pt-crash.h"

/* The text of a module, or that of its initialisation. */
struct spt_loaded_code {
	unsigned long address;
	unsigned long size;
	char name[MODULE_NAME_LEN];
	u8 build_id[20];
	bool has_build_id;
};

/* cpu.c */
bool spt_cpu_is_enabled(unsigned int cpu);
void spt_cpu_fill_index(struct simple_pt_index *index);

/* crash.c */
void spt_crash_init(void);
void spt_crash_exit(void);
void spt_crash_attach(struct spt_rings *rings, const struct simple_pt_config *config);
void spt_crash_detach(void);
void spt_crash_forget(void);
void spt_crash_set_psbs(unsigned int psbs);

/* freeze.c */
const struct simple_pt_state *spt_freeze_latest(void);
void spt_freeze_locate(unsigned int event, unsigned long address);

/* loaded.c */
void spt_loaded_start(void);
void spt_loaded_stop(void);
const struct spt_loaded_code *spt_loaded_list(unsigned int *count);

/* log.c */
void spt_log_init(void);
bool spt_log_rings(struct spt_rings *rings, const struct simple_pt_state *cause, unsigned int psbs);
void spt_log_on_request(unsigned int psbs);

#endif
