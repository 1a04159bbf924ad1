// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Joins the model to QEMU. Arguments: cpu=PROFILE, cpus=COUNT and, optionally, log=FOLDER,
 * brief=true, which keeps instructions out of the log, cycles=PER_BLOCK for the cycle counter, and
 * tsc=FIRST_VALUE.
 */
#include <string.h>

#include "../plugin.h"
#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "mark.h"
#include "model.h"

#define DEBUG_VECTOR	      1
#define MSR_ARCH_CAPABILITIES 0x10a

/* A callback gets its data by value, so that nothing is left to free when QEMU drops a block. */
union argument {
	struct instruction instruction;
	struct block block;
	void *pointer;
};

QEMU_EXPORT int qemu_plugin_version = 1;

const struct x86_services *machine;

static struct model_cpu *cpus;
static int nr_cpus;
static bool logging;
static u64 first_tsc;

/* QEMU runs one translation at many virtual addresses, so only the CPU knows where it is. */
static void on_block(unsigned int number, void *pointer)
{
	struct x86_state state;

	machine->state(&state);
	if (logging)
		log_block(&cpus[number], &state, (union argument){ .pointer = pointer }.block);
	flow_block(&cpus[number], &state);
}

static void on_untraced_block(unsigned int number, void *pointer)
{
	struct x86_state state;

	machine->state(&state);
	log_untraced_block(&cpus[number], &state, (union argument){ .pointer = pointer }.block);
}

static void on_flow_instruction(unsigned int number, void *pointer)
{
	flow_instruction(&cpus[number], (union argument){ .pointer = pointer }.instruction);
}

static void on_logged_instruction(unsigned int number, void *pointer)
{
	log_instruction(&cpus[number], (union argument){ .pointer = pointer }.instruction);
}

static void instrument(struct qemu_plugin_insn *insn, u64 block)
{
	size_t length = qemu_plugin_insn_size(insn);
	union argument argument = { .pointer = NULL };
	struct x86_branch branch = {};

	/* QEMU also lists an instruction that it left for the next block, perhaps without bytes. */
	if (length)
		branch = x86_classify(qemu_plugin_insn_data(insn), length);
	argument.instruction.offset = qemu_plugin_insn_vaddr(insn) - block;
	argument.instruction.length = length;
	argument.instruction.kind = branch.kind;
	argument.instruction.effect = branch.effect;
	if (logging)
		qemu_plugin_register_vcpu_insn_exec_cb(
			insn, on_logged_instruction, QEMU_CALLBACK_NO_REGISTERS, argument.pointer);
	if (branch.kind || branch.effect)
		qemu_plugin_register_vcpu_insn_exec_cb(
			insn, on_flow_instruction, QEMU_CALLBACK_NO_REGISTERS, argument.pointer);
}

/* While tracing is off, code gets no callbacks, except that the log counts user code. */
static void on_translation(uint64_t id, struct qemu_plugin_tb *tb)
{
	struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(tb, 0);
	size_t count = qemu_plugin_tb_n_insns(tb);
	union argument argument = {
		.block = { count, (uintptr_t)qemu_plugin_insn_haddr(first) / PAGE_BYTES },
	};
	struct x86_state state;

	machine->state(&state);
	if (!state.watched && !(logging && state.cpl))
		return;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, state.watched ? on_block : on_untraced_block,
					     QEMU_CALLBACK_NO_REGISTERS, argument.pointer);
	for (size_t i = 0; state.watched && i < count; i++)
		instrument(qemu_plugin_tb_get_insn(tb, i), qemu_plugin_insn_vaddr(first));
}

static void on_event(int number, enum x86_event event, int vector, const struct x86_state *before)
{
	/* #DB comes before an instruction has started or after it has completed. */
	bool faulted = event == X86_EVENT_SOFTWARE ||
		       (event == X86_EVENT_EXCEPTION && vector != DEBUG_VECTOR);
	struct x86_state after;

	machine->state(&after);
	if (logging)
		log_event(&cpus[number], faulted, before);
	flow_event(&cpus[number], faulted, before, &after);
}

static void on_cpuid(int number, uint32_t leaf, uint32_t subleaf, struct x86_cpuid *answer)
{
	if (logging && leaf == MARK_LEAF)
		log_mark(cpus, nr_cpus, subleaf);
	profile_cpuid(&cpus[number], leaf, subleaf, answer);
}

static enum x86_access on_rdmsr(int number, uint32_t msr, uint64_t *value)
{
	u64 result = 0;
	enum x86_access access = registers_read(&cpus[number], msr, &result);

	if (msr == MSR_ARCH_CAPABILITIES && cpus[number].profile->arch_capabilities) {
		result = cpus[number].profile->arch_capabilities;
		access = X86_ACCESS_DONE;
	}
	*value = result;
	return access;
}

static enum x86_access on_wrmsr(int number, uint32_t msr, uint64_t value)
{
	return registers_write(&cpus[number], msr, value);
}

static bool on_rdpmc(int number, uint32_t counter, uint64_t *value)
{
	u64 result = 0;
	bool exists = pmu_read_counter(&cpus[number], counter, &result);

	*value = result;
	return exists;
}

static bool on_ptwrite(int number, uint64_t value, int bytes)
{
	return flow_ptwrite(&cpus[number], value, bytes);
}

static void on_reset(int number, bool cold)
{
	registers_reset(&cpus[number], cold);
}

static uint64_t on_tsc(uint64_t ns)
{
	return first_tsc + clock_tsc(ns);
}

static void on_exit_close_log(uint64_t id, void *unused)
{
	log_close(cpus, nr_cpus);
}

QEMU_EXPORT int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc,
				    char **argv)
{
	static const struct x86_hooks hooks = {
		.cpuid = on_cpuid,
		.rdmsr = on_rdmsr,
		.wrmsr = on_wrmsr,
		.rdpmc = on_rdpmc,
		.ptwrite = on_ptwrite,
		.event = on_event,
		.reset = on_reset,
		.tsc = on_tsc,
	};
	const struct profile *profile = profile_find(find_argument(argc, argv, "cpu="));
	const char *folder = find_argument(argc, argv, "log=");
	u64 count;

	if (!profile || !parse_u64(find_argument(argc, argv, "cpus="), 10, &count))
		return fail("the trace model needs cpu=PROFILE and cpus=COUNT");
	nr_cpus = count;
	first_tsc = strtoull(find_argument(argc, argv, "tsc="), NULL, 10);
	cpus = xcalloc(nr_cpus, sizeof(*cpus));
	if (*folder) {
		log_open(folder);
		qemu_plugin_register_atexit_cb(id, on_exit_close_log, NULL);
		logging = strcmp(find_argument(argc, argv, "brief="), "true") != 0;
	}
	for (int i = 0; i < nr_cpus; i++) {
		model_cpu_init(&cpus[i], i, profile);
		cpus[i].cycles_per_block = strtoull(find_argument(argc, argv, "cycles="), NULL, 10);
		if (logging)
			log_add_instructions(&cpus[i]);
	}
	machine = qemu_plugin_x86_attach(&hooks);
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
	return 0;
}
