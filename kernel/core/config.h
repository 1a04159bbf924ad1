/* SPDX-License-Identifier: GPL-2.0 */
/* A trace's configuration, and the CPUs' capabilities. */
#ifndef SPT_CONFIG_H
#define SPT_CONFIG_H

#include "core/core.h"

/* A configuration, with references to the tasks and files that it names.  It never changes. */
struct spt_setup {
	struct simple_pt_config config;
	bool of_knobs; /* built from the module's parameters, not passed to the device */
	struct pid *process;
	struct task_struct *thread;
	struct cgroup *cgroup;
	struct file *range_files[SIMPLE_PT_MAX_RANGES];
	struct file *trigger_files[SIMPLE_PT_MAX_TRIGGERS];
};

/* caps.c */
void spt_caps_read(void);
const struct simple_pt_caps *spt_cpu_caps(u64 cpu);
int spt_find_busy_cpu(const struct simple_pt_config *config);
void spt_caps_fill_index(struct simple_pt_index *index);

/* config.c */
bool spt_config_traces_cpu(const struct simple_pt_config *config, unsigned int cpu);
int spt_config_check_cpu(const struct spt_setup *setup, unsigned int cpu,
			 struct simple_pt_refusal *why);
int spt_config_check(const struct spt_setup *setup, struct simple_pt_refusal *why);

/* setup.c */
struct spt_setup *spt_setup_create(const struct simple_pt_config *config, bool of_knobs,
				   const struct spt_setup *previous, struct simple_pt_refusal *why);
void spt_setup_free(struct spt_setup *setup);
bool spt_setup_uses_reserved(const struct spt_setup *setup);

#endif
