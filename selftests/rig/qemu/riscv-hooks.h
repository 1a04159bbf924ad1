/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What riscv-hooks.patch adds to QEMU's plugin interface, so that a plugin can
 * be the trace hardware of the virt board. QEMU and the model both compile
 * this file; any change to it rebuilds QEMU.
 */
#ifndef RISCV_HOOKS_H
#define RISCV_HOOKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A hole in the board's memory map, where the plugin's registers lie. */
#define RISCV_WINDOW_BASE 0x8000000
#define RISCV_WINDOW_SIZE 0x100000

struct riscv_state {
	uint64_t pc;	   /* exact in the trap and visit hooks only */
	uint8_t privilege; /* 0, 1 or 3 */
	bool watched;
};

/* Calls into the plugin. All but the first come on the thread of @hart. */
struct riscv_hooks {
	/* May add to the board's device tree, which has room to grow. */
	void (*describe)(void *fdt);
	/* Accesses to the window. Returning false raises an access fault. */
	bool (*load)(int hart, uint64_t offset, int size, uint64_t *value);
	bool (*store)(int hart, uint64_t offset, int size, uint64_t value);
	/* Returning false makes the access to that CSR an illegal instruction. */
	bool (*read_scontext)(int hart, uint64_t *value);
	bool (*write_scontext)(int hart, uint64_t value);
	/* The trap was taken: the hart stands at the handler. */
	void (*trap)(int hart, bool interrupt, int cause, const struct riscv_state *before);
	/*
	 * Comes between two blocks, and returns whether to watch the hart from
	 * here on. Watched and unwatched code are translated apart, so a
	 * plugin can leave the second without callbacks.
	 */
	bool (*visit)(int hart);
};

/* Calls into QEMU. */
struct riscv_services {
	/* Of the hart whose thread calls. */
	void (*state)(struct riscv_state *state);
	/* The time from which the board's timer is derived. */
	uint64_t (*nanoseconds)(void);
	void (*write_physical)(uint64_t address, const void *data, size_t size);
	/* Has the visit hook called once @hart has finished its block. */
	void (*request_visit)(int hart);
};

__attribute__((visibility("default"))) const struct riscv_services *
qemu_plugin_riscv_attach(const struct riscv_hooks *hooks);

#endif
