/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One CPU's trace unit. Where the manual leaves silicon a choice, the model takes the one that is
 * hardest on a driver.
 *
 *   registers --> flow --> encoder --> output --> memory
 *                  ^  \                   \
 *               clock  log                 pmu --> APIC
 *
 * Only the CPU's own thread touches its state.
 */
#ifndef RIG_PT_MODEL_H
#define RIG_PT_MODEL_H

#include "../qemu/x86-hooks.h"
#include "record/emulator/pt-encoder.h"
#include "record/emulator/x86-branch.h"
#include "hardware.h"

/* QEMU, or a test's stand-in. */
extern const struct x86_services *machine;

struct model_cpu;

/* profile.c: the parts that can be modelled. */

struct core_type {
	u64 caps;
	u8 nr_ranges;
	u16 mtc_freqs; /* bitmaps of the legal values */
	u16 cyc_thresholds;
	u16 psb_freqs;
	u8 hybrid_id; /* for CPUID leaf 0x1a */
};

struct profile {
	const char *name;
	u32 signature; /* family, model and stepping */
	u32 max_leaf;
	u32 tsc_per_crystal;
	u32 arch_capabilities; /* that MSR, which tells Linux what to mitigate; 0 if there is none */
	bool has_pcid;
	bool needs_branch_en;		  /* erratum BDM106 */
	const struct core_type *cores[2]; /* of even and odd CPUs */
};

const struct profile *profile_find(const char *name);
void profile_cpuid(const struct model_cpu *cpu, u32 leaf, u32 subleaf, struct x86_cpuid *answer);

/* registers.c: the MSRs, and the accesses that fault. */

struct registers {
	u64 ctl;
	u64 status; /* without the three enable bits */
	u64 output_base;
	u64 output_mask;
	u64 cr3_match;
	u64 address[2 * MAX_RANGES];
};

enum x86_access registers_read(struct model_cpu *cpu, u32 msr, u64 *value);
enum x86_access registers_write(struct model_cpu *cpu, u32 msr, u64 value);
void registers_reset(struct model_cpu *cpu, bool cold);

/* output.c: from the encoder's buffer to memory. */

/* The CPU sits on at least this many of the newest bytes, and on fewer than twice as many. */
#define HELD_BYTES 64

struct output {
	/* The true position. The MSRs learn of it only when TraceEn is cleared. */
	u64 table;
	u64 index;
	u64 offset;

	u64 region;
	u64 region_size;
	u64 attributes;	  /* TOPA_INT until it is raised, and TOPA_STOP */
	const char *flaw; /* becomes Error when the next byte is due */

	u64 cached_page;
	u64 cached_entries[PAGE_BYTES / sizeof(u64)];

	/* The last bytes of a trace, placed but invisible until a fence. */
	bool posting;
	u32 nr_posted;
	struct {
		u64 address;
		u8 byte;
	} posted[2 * HELD_BYTES];
};

void output_start(struct model_cpu *cpu);
void output_drain(struct model_cpu *cpu);
void output_stop(struct model_cpu *cpu);
void output_fence(struct model_cpu *cpu);

/* pmu.c: counters, and the interrupt that trace output borrows from them. */

#define NR_GENERAL_COUNTERS 6
#define NR_FIXED_COUNTERS   4
#define PMI_SKID_BLOCKS	    24

struct pmu {
	u64 general[NR_GENERAL_COUNTERS];
	u64 selectors[NR_GENERAL_COUNTERS];
	u64 fixed[NR_FIXED_COUNTERS];
	u64 fixed_control;
	u64 global_control;
	u64 global_status;
	u32 skid; /* blocks until a requested PMI arrives */
};

enum x86_access pmu_read(struct model_cpu *cpu, u32 msr, u64 *value);
enum x86_access pmu_write(struct model_cpu *cpu, u32 msr, u64 value);
bool pmu_read_counter(struct model_cpu *cpu, u32 counter, u64 *value);
void pmu_count_block(struct model_cpu *cpu);
void pmu_request_pmi(struct model_cpu *cpu);
void pmu_advance(struct model_cpu *cpu, u32 blocks);

/* clock.c: the guest's TSC, and when the encoder looks at it. */

#define CORE_RATIO 24 /* times 100 MHz, for both core and TSC; scripts/vm tells the kernel */

struct clock {
	u32 blocks_unread;
	bool asleep;
};

u64 clock_tsc(u64 ns);
void clock_read(struct model_cpu *cpu);
void clock_block(struct model_cpu *cpu);

/* flow.c: which packets the running code causes. */

/* Small enough to be a callback's argument. Blocks move, so it holds no address. */
struct instruction {
	u32 offset; /* in its block */
	u16 length;
	u8 kind;   /* enum x86_branch_kind */
	u8 effect; /* enum x86_effect */
};

/* If any other is followed by itself, QEMU restarted it: for REP, or after a write to code. */
static inline bool may_branch_to_itself(struct instruction instruction)
{
	return instruction.kind != X86_NOT_BRANCH && instruction.kind != X86_REPEATED_STRING &&
	       instruction.kind != X86_CALL && instruction.kind != X86_INDIRECT_CALL;
}

struct flow {
	bool starting;
	bool context_en;
	bool filter_en;
	bool packet_en;
	enum pt_code_width width;
	u64 cr3;
	u64 block;
	struct instruction last; /* of that block, from its start until its outcome is known */
};

void flow_start(struct model_cpu *cpu);
void flow_stop(struct model_cpu *cpu);
void flow_block(struct model_cpu *cpu, const struct x86_state *state);
/* For each branch or instruction with an effect, before it runs. */
void flow_instruction(struct model_cpu *cpu, struct instruction instruction);
void flow_event(struct model_cpu *cpu, bool faulted, const struct x86_state *before,
		const struct x86_state *after);
bool flow_ptwrite(struct model_cpu *cpu, u64 value, int bytes);

/* log.c: what really happened, for tests to hold a trace against. */

enum incident {
	INCIDENT_GP,
	INCIDENT_ERROR,
	INCIDENT_STOPPED,
	INCIDENT_PMI,
	INCIDENT_ABANDONED,
	INCIDENT_OVERFLOW,
	NR_INCIDENTS,
};

struct block {
	u64 instructions : 12;
	u64 frame : 52; /* names the page of memory that holds the code */
};

struct cpu_log;

void log_open(const char *folder);
void log_add_instructions(struct model_cpu *cpu);
void log_close(struct model_cpu *cpus, int nr_cpus);
void log_incident(struct model_cpu *cpu, enum incident incident, const char *format, ...)
	__printf(3, 4);
/* The rest need log_add_instructions(). Each comes before the flow's call for the same thing. */
void log_block(struct model_cpu *cpu, const struct x86_state *state, struct block block);
void log_instruction(struct model_cpu *cpu, struct instruction instruction);
void log_event(struct model_cpu *cpu, bool faulted, const struct x86_state *before);
/* For user code that runs while tracing is off, and gets no other call. */
void log_untraced_block(struct model_cpu *cpu, const struct x86_state *state, struct block block);
/* Notes the length of every CPU's log, which is exact for those that are not tracing. */
void log_mark(const struct model_cpu *cpus, int nr_cpus, u32 number);
/* The instruction under way does not count. Needs no open log. */
void log_cancel(struct model_cpu *cpu);

struct model_cpu {
	int number;
	const struct profile *profile;
	const struct core_type *core;
	u64 cycles_per_block; /* for the cycle counter alone */
	struct cpu_log *log;
	u64 incidents[NR_INCIDENTS];
	u64 bytes_written;
	struct registers registers;
	struct flow flow;
	struct clock clock;
	struct pmu pmu;
	struct output output;
	struct pt_encoder encoder;
};

static inline void model_cpu_init(struct model_cpu *cpu, int number, const struct profile *profile)
{
	cpu->number = number;
	cpu->profile = profile;
	cpu->core = profile->cores[number % 2];
	registers_reset(cpu, true);
}

static inline bool has_cap(const struct model_cpu *cpu, u64 cap)
{
	return cpu->core->caps & cap;
}

static inline bool has_ctl(const struct model_cpu *cpu, u64 bit)
{
	return cpu->registers.ctl & bit;
}

static inline bool trigger_en(const struct model_cpu *cpu)
{
	return has_ctl(cpu, CTL_TRACE_EN) &&
	       !(cpu->registers.status & (STATUS_ERROR | STATUS_STOPPED));
}

/* The address as this CPU's packets and filters have it. */
static inline u64 trace_ip(const struct model_cpu *cpu, const struct x86_state *state)
{
	return state->ip + (has_cap(cpu, CAP_LINEAR_IP) ? state->cs_base : 0);
}

#endif
