// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel patches a module's code as it loads it.  A console is too slow to print that code, so
 * this gathers the few facts that a reader needs to rebuild it from the module's file.
 */
#include <linux/jump_label.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include <asm/cpufeature.h>
#include <asm/paravirt.h>
#include <asm/text-patching.h>

#include "crash/crash.h"

static u64 describe_thunks(void)
{
	bool has_return_thunk = cpu_feature_enabled(X86_FEATURE_RETHUNK);
	u64 flags = 0;

	if (cpu_feature_enabled(X86_FEATURE_RETPOLINE))
		flags |= SIMPLE_PT_PATCHING_RETPOLINES;
#ifdef CONFIG_MITIGATION_ITS
	if (cpu_feature_enabled(X86_FEATURE_INDIRECT_THUNK_ITS))
		flags |= SIMPLE_PT_PATCHING_ITS_BRANCHES;
	if (has_return_thunk && boot_cpu_has_bug(X86_BUG_ITS))
		flags |= SIMPLE_PT_PATCHING_ITS_RETURNS;
#endif
#ifdef X86_FEATURE_CALL_DEPTH
	if (cpu_feature_enabled(X86_FEATURE_CALL_DEPTH))
		flags |= SIMPLE_PT_PATCHING_OTHER;
#endif
	if ((has_return_thunk && !(flags & SIMPLE_PT_PATCHING_ITS_RETURNS)) ||
	    cpu_feature_enabled(X86_FEATURE_RETPOLINE_LFENCE) ||
	    (IS_ENABLED(CONFIG_FINEIBT) && cpu_feature_enabled(X86_FEATURE_IBT)))
		flags |= SIMPLE_PT_PATCHING_OTHER;
	return flags;
}

static void describe_paravirt(struct simple_pt_patching *patching)
{
#ifdef CONFIG_PARAVIRT
	const unsigned long *functions = (const unsigned long *)&pv_ops;
	size_t i;

	for (i = 0; i < min(sizeof(pv_ops) / sizeof(long), ARRAY_SIZE(patching->paravirt)); i++)
		patching->paravirt[i] = functions[i];
#endif
}

void spt_describe_patching(struct simple_pt_patching *patching)
{
	patching->size = sizeof(*patching);
	patching->flags = describe_thunks();
	memcpy(patching->features, boot_cpu_data.x86_capability,
	       min(sizeof(patching->features), sizeof(boot_cpu_data.x86_capability)));
	describe_paravirt(patching);
}

#ifdef CONFIG_JUMP_LABEL
/*
 * Returns the index of the jump label at @address, in order of address.  The kernel's own table is
 * sorted by key, an order that a reader cannot reproduce.  A reader may not know where freed init
 * code was either.  So the count starts at @text, and labels below @text come last.
 */
static unsigned int count_labels_before(const struct module *module, unsigned long text,
					unsigned long address)
{
	unsigned int i, count = 0;

	for (i = 0; i < module->num_jump_entries; i++)
		count += jump_entry_code(&module->jump_entries[i]) - text < address - text;
	return count;
}

/* Sets a bit for each label that is a jump now.  Those in freed code keep theirs.  Context: any. */
void spt_describe_jumps(const struct module *module, struct simple_pt_module *entry)
{
	unsigned int i, count = module->num_jump_entries;

	entry->nr_jump_labels = count;
	if (count > SIMPLE_PT_MAX_JUMP_LABELS)
		return;
	entry->size = offsetof(struct simple_pt_module, jumps) + BITS_TO_BYTES(count);
	for (i = 0; i < count; i++) {
		unsigned long address = jump_entry_code(&module->jump_entries[i]);
		bool is_there = address - entry->text < entry->text_size ||
				(address - entry->init < entry->init_size && !entry->init_freed);
		u8 opcode;

		if (is_there && !copy_from_kernel_nofault(&opcode, (void *)address, sizeof(opcode)))
			__assign_bit(count_labels_before(module, entry->text, address),
				     (unsigned long *)entry->jumps,
				     opcode == JMP8_INSN_OPCODE || opcode == JMP32_INSN_OPCODE);
	}
}
#else
void spt_describe_jumps(const struct module *module, struct simple_pt_module *entry)
{
}
#endif
