/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What becomes of the trace when the kernel crashes.
 *
 *   crash.c     freezes it, and leaves an index for those who read a crash dump
 *   log.c       prints it
 *   modules.c   remembers the modules that came and went during it
 *   x86.c       describes how the kernel has patched those modules
 */
#ifndef SPT_CRASH_H
#define SPT_CRASH_H

#include "core/ring.h"

/* crash.c */
void spt_crash_init(void);
void spt_crash_exit(void);
void spt_crash_attach(struct spt_rings *rings, const struct simple_pt_config *config, bool append);
void spt_crash_detach(void);
void spt_crash_forget(void);
void spt_crash_set_psbs(unsigned int psbs);
void spt_crash_note_oops(void);
void spt_crash_note_panic(void);

/* log.c */
void spt_log_init(void);
bool spt_log_rings(struct spt_rings *rings, const struct simple_pt_state *cause, unsigned int psbs);
void spt_log_on_request(unsigned int psbs);

/* modules.c */
struct spt_modules {
	struct simple_pt_patching patching;
	u64 count;	/* see simple_pt_log_info.nr_modules */
	u64 forgotten;	/* see simple_pt_index.modules_forgotten */
	u64 last_patch; /* see simple_pt_log_info.last_patch */
	struct simple_pt_module list[SIMPLE_PT_LOG_MAX_MODULES];
};

void spt_modules_init(struct simple_pt_index *index);
void spt_modules_start(void);
void spt_modules_stop(void);
void spt_modules_forget(void);
void spt_modules_note_patch(void);
const struct spt_modules *spt_modules_get(void);

/* x86.c */
#ifdef CONFIG_X86_64
void spt_describe_patching(struct simple_pt_patching *patching);
void spt_describe_jumps(const struct module *module, struct simple_pt_module *entry);
#else
static inline void spt_describe_patching(struct simple_pt_patching *patching)
{
}

static inline void spt_describe_jumps(const struct module *module, struct simple_pt_module *entry)
{
}
#endif

#endif
