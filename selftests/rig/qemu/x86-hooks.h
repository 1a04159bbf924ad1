/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What x86-hooks.patch adds to QEMU's plugin interface, so that a plugin can
 * be a part of the processor. QEMU and the model both compile this file;
 * any change to it rebuilds QEMU.
 */
#ifndef X86_HOOKS_H
#define X86_HOOKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct x86_state {
	uint64_t ip; /* without the segment base */
	uint64_t cs_base;
	uint64_t cr3;
	const uint64_t *registers; /* live, in encoding order: RAX, RCX... */
	uint8_t cpl;
	uint8_t code_bits; /* 16, 32 or 64 */
	bool in_smm;
	bool watched;
};

enum x86_event {
	X86_EVENT_INTERRUPT, /* between instructions: IRQ, NMI, machine check */
	X86_EVENT_EXCEPTION,
	X86_EVENT_SOFTWARE, /* INT n, INT3, INTO */
	X86_EVENT_SMI,
};

enum x86_access {
	X86_ACCESS_UNCLAIMED, /* left to QEMU */
	X86_ACCESS_DONE,
	X86_ACCESS_FAULT, /* raises #GP */
};

struct x86_cpuid {
	uint32_t eax, ebx, ecx, edx;
};

/* Calls into the plugin. All but a cold reset come on the CPU's own thread. */
struct x86_hooks {
	/* May edit QEMU's answer. */
	void (*cpuid)(int cpu, uint32_t leaf, uint32_t subleaf, struct x86_cpuid *answer);
	enum x86_access (*rdmsr)(int cpu, uint32_t msr, uint64_t *value);
	enum x86_access (*wrmsr)(int cpu, uint32_t msr, uint64_t value);
	/* Returning false raises #GP. */
	bool (*rdpmc)(int cpu, uint32_t counter, uint64_t *value);
	/* Returning false raises #UD. */
	bool (*ptwrite)(int cpu, uint64_t value, int bytes);
	/* The event was delivered: the CPU stands at the handler. */
	void (*event)(int cpu, enum x86_event event, int vector, const struct x86_state *before);
	/* INIT, or with @cold a reset of the machine. Both end the watch. */
	void (*reset)(int cpu, bool cold);
	/* The time stamp counter after @ns nanoseconds. Any thread. */
	uint64_t (*tsc)(uint64_t ns);
};

/* Calls into QEMU. They act on the CPU whose thread makes them. */
struct x86_services {
	/* The IP is exact in hooks and at the start of a block. */
	void (*state)(struct x86_state *state);
	uint64_t (*tsc)(void);
	void (*read_physical)(uint64_t address, void *data, size_t size);
	void (*write_physical)(uint64_t address, const void *data, size_t size);
	/* Delivers through the APIC's performance entry, then masks it. */
	void (*raise_pmi)(void);
	/*
	 * Watched and unwatched code are translated apart, so a plugin can
	 * leave the second without callbacks. Only for the wrmsr, event and
	 * reset hooks: anywhere else QEMU would chain the two kinds together.
	 */
	void (*watch)(bool on);
};

__attribute__((visibility("default"))) const struct x86_services *
qemu_plugin_x86_attach(const struct x86_hooks *hooks);

#endif
