/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * For the host's tests of the model: one CPU, on a machine whose memory, clock and state they set.
 * Tests spell register values as numbers, so that a wrong name in hardware.h shows.
 */
#ifndef RIG_PT_BENCH_H
#define RIG_PT_BENCH_H

#include <assert.h>
#include <string.h>

#include "model.h"

enum {
	BASE = 0x560,
	MASK = 0x561,
	CTL = 0x570,
	STATUS = 0x571,
	CR3_MATCH = 0x572,
	ADDR0_A = 0x580,
	ADDR0_B = 0x581,
	ADDR1_A = 0x582,
	ADDR1_B = 0x583,
};

static struct {
	struct model_cpu cpu;
	struct x86_state state;
	u64 tsc;
	int pmis;
	u8 memory[256 * KIB];
} bench;

static void bench_state(struct x86_state *state)
{
	*state = bench.state;
}

static uint64_t bench_tsc(void)
{
	return bench.tsc;
}

static void bench_read(uint64_t address, void *data, size_t size)
{
	assert(address + size <= sizeof(bench.memory));
	memcpy(data, bench.memory + address, size);
}

static void bench_write(uint64_t address, const void *data, size_t size)
{
	assert(address + size <= sizeof(bench.memory));
	memcpy(bench.memory + address, data, size);
}

static void bench_pmi(void)
{
	bench.pmis++;
}

static void bench_watch(bool on)
{
	bench.state.watched = on;
}

const struct x86_services *machine = &(const struct x86_services){
	bench_state, bench_tsc, bench_read, bench_write, bench_pmi, bench_watch,
};

/* CPU @number of a part, in 64-bit kernel code at 0x1000. */
static inline void power_on(const char *part, int number)
{
	memset(&bench, 0, sizeof(bench));
	bench.state = (struct x86_state){ .ip = 0x1000, .cr3 = 0x5000, .code_bits = 64 };
	model_cpu_init(&bench.cpu, number, profile_find(part));
}

static inline void wrmsr(u32 msr, u64 value)
{
	enum x86_access access = registers_write(&bench.cpu, msr, value);

	assert(access == X86_ACCESS_DONE);
}

static inline u64 rdmsr(u32 msr)
{
	u64 value = 0;
	enum x86_access access = registers_read(&bench.cpu, msr, &value);

	assert(access == X86_ACCESS_DONE);
	return value;
}

/* Runs a two-byte instruction and comes to @target. QEMU calls only while the CPU is watched. */
static inline void run(enum x86_branch_kind kind, enum x86_effect effect, u64 target)
{
	struct instruction instruction = { .length = 2, .kind = kind, .effect = effect };

	bench.state.ip = target;
	if (!bench.state.watched)
		return;
	flow_instruction(&bench.cpu, instruction);
	flow_block(&bench.cpu, &bench.state);
}

static inline void branch(enum x86_branch_kind kind, u64 target)
{
	run(kind, X86_NO_EFFECT, target);
}

static inline void enable(u64 ctl)
{
	wrmsr(CTL, ctl | 1);
	branch(X86_NOT_BRANCH, bench.state.ip);
}

static inline void fence(void)
{
	run(X86_NOT_BRANCH, X86_FENCES, bench.state.ip);
}

static inline void disable(void)
{
	wrmsr(CTL, rdmsr(CTL) & ~1ULL);
	fence();
}

/* An interrupt, or with @faulted an exception, whose handler is kernel code at @handler. */
static inline void deliver(bool faulted, u64 handler)
{
	struct x86_state before = bench.state, after;

	bench.state.ip = handler;
	bench.state.cpl = 0;
	after = bench.state;
	flow_event(&bench.cpu, faulted, &before, &after);
}

#endif
