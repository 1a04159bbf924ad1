/* SPDX-License-Identifier: GPL-2.0 */
/* Events that freeze the trace, or start and stop a CPU's. */
#ifndef SPT_TRIGGER_H
#define SPT_TRIGGER_H

#include <linux/kprobes.h>
#include <linux/uprobes.h>
#include <linux/xarray.h>

#include "core/config.h"
#include "core/hook.h"

struct spt_trigger {
	const struct simple_pt_trigger *config; /* NULL unless attached */
	const struct spt_setup *setup;
	unsigned int index;
	bool has_kprobe; /* @entry_probe or @call_probe is registered */
	union {
		struct spt_hook hook;
		struct kprobe entry_probe;
		struct kretprobe call_probe;
		struct {
			struct uprobe_consumer consumer;
			struct uprobe *uprobe;
			struct inode *inode;
			struct xarray calls;
		} user;
	};
};

/* trigger.c */
int spt_triggers_attach(const struct spt_setup *setup, struct simple_pt_refusal *why);
void spt_triggers_detach(void);
u64 spt_triggers_untimed(void);

/* trigger.c; any context */
bool spt_trigger_concerns_task(const struct spt_trigger *trigger);
void spt_trigger_hit(const struct spt_trigger *trigger, u64 value);
void spt_trigger_return(const struct spt_trigger *trigger, u64 called_ns);

/* user.c */
int spt_user_trigger_attach(struct spt_trigger *trigger, struct simple_pt_refusal *why);
void spt_user_trigger_detach(struct spt_trigger *trigger);

#endif
