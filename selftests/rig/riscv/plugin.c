// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Joins the model to QEMU. Arguments: cpu=PARTS, cpus=COUNT and, optionally, log=FOLDER and
 * brief=true, which keeps instructions out of the log.
 */
#include <string.h>

#include "../plugin.h"
#include "lib/base/message.h"
#include "model.h"

/* No part of the hardware: a number that the guest stores here goes to the log's marks. */
#define MARK_OFFSET (RISCV_WINDOW_SIZE - COMPONENT_BYTES)

/* A callback gets its data by value, so that nothing is left to free when QEMU drops a block. */
union argument {
	struct instruction instruction;
	u64 address;
	void *pointer;
};

QEMU_EXPORT int qemu_plugin_version = 1;

const struct riscv_services *machine;

static struct riscv_state current_state(void)
{
	struct riscv_state state;

	machine->state(&state);
	return state;
}

static void on_block(unsigned int hart, void *pointer)
{
	harts[hart].block = (union argument){ .pointer = pointer }.address;
	harts[hart].privilege = current_state().privilege;
}

static void on_instruction(unsigned int hart, void *pointer)
{
	flow_instruction(&harts[hart], (union argument){ .pointer = pointer }.instruction);
}

static void on_translation(uint64_t id, struct qemu_plugin_tb *tb)
{
	union argument block = { .address =
					 qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, 0)) };

	if (!current_state().watched)
		return;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, QEMU_CALLBACK_NO_REGISTERS,
					     block.pointer);
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
		struct riscv_branch branch =
			riscv_classify(qemu_plugin_insn_data(insn), RISCV_RV64);
		union argument argument = { .pointer = NULL };

		argument.instruction.offset = qemu_plugin_insn_vaddr(insn) - block.address;
		argument.instruction.kind = branch.kind;
		argument.instruction.length = branch.length;
		argument.instruction.constant_register = branch.constant_register;
		argument.instruction.target_register = branch.target_register;
		qemu_plugin_register_vcpu_insn_exec_cb(
			insn, on_instruction, QEMU_CALLBACK_NO_REGISTERS, argument.pointer);
	}
}

/* Registers answer only to aligned accesses of 32 bits. */
static struct component *find_component(uint64_t offset, int size)
{
	if (size != 4 || offset % 4 || offset / COMPONENT_BYTES >= (u64)nr_components)
		return NULL;
	return &components[offset / COMPONENT_BYTES];
}

static bool on_load(int hart, uint64_t offset, int size, uint64_t *value)
{
	struct component *component = find_component(offset, size);

	pthread_mutex_lock(&board_lock);
	if (component)
		*value = component_read(component, offset % COMPONENT_BYTES);
	pthread_mutex_unlock(&board_lock);
	return component;
}

static bool on_store(int hart, uint64_t offset, int size, uint64_t value)
{
	struct component *component = find_component(offset, size);

	pthread_mutex_lock(&board_lock);
	if (component)
		component_write(component, offset % COMPONENT_BYTES, value);
	else if (offset == MARK_OFFSET)
		log_mark(value);
	pthread_mutex_unlock(&board_lock);
	return component || offset == MARK_OFFSET;
}

static bool has_scontext(int hart)
{
	return harts[hart].encoder && !(harts[hart].encoder->traits & MINIMAL);
}

static bool on_read_scontext(int hart, uint64_t *value)
{
	*value = harts[hart].context;
	return has_scontext(hart);
}

static bool on_write_scontext(int hart, uint64_t value)
{
	if (has_scontext(hart))
		flow_context(&harts[hart], (u32)value);
	return has_scontext(hart);
}

static void on_trap(int hart, bool interrupt, int cause, const struct riscv_state *before)
{
	struct riscv_state after = current_state();

	if (after.watched)
		flow_trap(&harts[hart], interrupt, before, &after);
}

static bool on_visit(int hart)
{
	struct riscv_state state = current_state();

	return flow_visit(&harts[hart], &state);
}

static void on_exit_close_log(uint64_t id, void *unused)
{
	log_close();
}

QEMU_EXPORT int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc,
				    char **argv)
{
	static const struct riscv_hooks hooks = {
		.describe = board_describe,
		.load = on_load,
		.store = on_store,
		.read_scontext = on_read_scontext,
		.write_scontext = on_write_scontext,
		.trap = on_trap,
		.visit = on_visit,
	};
	const char *folder = find_argument(argc, argv, "log=");
	u64 count;

	if (!parse_u64(find_argument(argc, argv, "cpus="), 10, &count))
		return fail("the trace model needs cpu=PARTS and cpus=COUNT");
	if (board_build(find_argument(argc, argv, "cpu="), (int)count))
		return -1;
	if (*folder) {
		log_open(folder, !strcmp(find_argument(argc, argv, "brief="), "true"));
		qemu_plugin_register_atexit_cb(id, on_exit_close_log, NULL);
	}
	machine = qemu_plugin_riscv_attach(&hooks);
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
	return 0;
}
