/* SPDX-License-Identifier: GPL-2.0 */
/* The module's probes on tracepoints and on kernel functions. */
#ifndef SPT_HOOK_H
#define SPT_HOOK_H

#include "core/core.h"

/* Where a probe runs among the others on its tracepoint.  It is added to the default priority. */
enum spt_hook_order {
	SPT_AFTER_FTRACE = -1,
	SPT_IN_ANY_ORDER,
	SPT_BEFORE_FTRACE,
};

/* A probe on one of the kernel's tracepoints. */
struct spt_hook {
	const char *name;
	void *probe;
	void *data;
	enum spt_hook_order order;
	struct tracepoint *tracepoint; /* set while attached */
};

/*
 * Initialises a struct spt_hook.  Under control-flow integrity, the kernel oopses if a probe's type
 * differs from its tracepoint's, so this macro makes that a compile error.  Include the
 * tracepoint's header first.
 */
#define SPT_ORDERED_HOOK(tracepoint, function, its_data, its_order)                         \
	{                                                                                   \
		.name = #tracepoint,                                                        \
		.probe = (void *)(function) +                                               \
			 0 * sizeof((check_trace_callback_type_##tracepoint(function), 0)), \
		.data = its_data, .order = its_order,                                       \
	}
#define SPT_HOOK(tracepoint, function, its_data) \
	SPT_ORDERED_HOOK(tracepoint, function, its_data, SPT_IN_ANY_ORDER)

/* What the kprobes in probes.c are for. */
enum {
	SPT_PROBES_PERF = BIT(0),	 /* giving way to perf's driver */
	SPT_PROBES_MAPPINGS = BIT(1),	 /* code that processes map */
	SPT_PROBES_MOVES = BIT(2),	 /* code that they move with mremap() */
	SPT_PROBES_CRASHES = BIT(3),	 /* freezing before a crash is handled */
	SPT_PROBES_KERNEL_TEXT = BIT(4), /* changes to the kernel's code */
	SPT_PROBES_PTTP = BIT(5),	 /* simple-pt's mmap_cr3, which needs no trace */
};

#define SPT_BUILD_ID_SIZE 20

/* hook.c */
int spt_hook_attach(struct spt_hook *hook, struct simple_pt_refusal *why);
int spt_hook_attach_in(struct spt_hook *hook, const struct module *module,
		       struct simple_pt_refusal *why);
void spt_hook_detach(struct spt_hook *hook);
int spt_parse_address(const char *text, bool for_probe, u64 *address,
		      struct simple_pt_refusal *why);
bool spt_find_build_id(const struct module *module, u8 id[SPT_BUILD_ID_SIZE]);

/* probes.c */
int spt_probes_attach(unsigned int uses, bool force, unsigned long *missing,
		      struct simple_pt_refusal *why);
void spt_probes_detach(unsigned int uses);
int spt_probes_describe(unsigned long missing, struct simple_pt_warning *warning);

#endif
