/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RISC-V trace: each hart has an encoder, which sends N-Trace through any funnels to a RAM sink.
 *
 *   topology.c                 finds the components, and each encoder's path to a sink
 *   component.c                resets, polls and reads back
 *   encoder.c timer.c sink.c   their settings
 *   drain.c                    copies from a sink to a ring
 *   control.c                  struct spt_hardware
 *
 * A sink has no interrupt and does not count its laps, and an SRAM is not even in memory.  So a
 * sink has memory of its own, which is copied to the ring whenever its last encoder is disabled.
 *
 * "Discovery" is the time when the module is loaded, and finds out what each component can do.
 *
 * Context: any, unless a function says otherwise.  None takes a lock, and every wait has a limit.
 */
#ifndef SPT_RISCV_H
#define SPT_RISCV_H

#include <linux/bitfield.h>
#include <linux/io.h>
#include <linux/list.h>

#include "core/hardware.h"
#include "registers.h"

/* One instant, on a timestamp unit and on CLOCK_MONOTONIC_RAW. */
struct rv_instant {
	u64 ticks;
	u64 ns;
};

/**
 * struct rv_timer - a timestamp unit
 * @control: its settings; 0 if it is absent or of no use
 * @source: the component that does the counting, which may be its own
 * @bits: the width of the counter.  This and the rest are kept in the source.
 * @hz: its rate, as measured
 * @first: an instant from before the latest trace
 */
struct rv_timer {
	u32 control;
	struct rv_component *source;
	unsigned int bits;
	u64 hz;
	struct rv_instant first;
};

/**
 * struct rv_encoder - what is particular to an encoder
 * @sink: where its trace ends up; NULL if it is not driven
 * @features: the value of TE_FEATURES with all the compression that works
 * @privileges: the TE_MATCH_* that its filter has; 0 without one
 * @optional_returns: implicit returns are off, or can be turned off
 * @has_context: the hart's scontext can hold a thread's ID
 * @chosen: by the trace that is open
 * @flags: SIMPLE_PT_* of that trace
 * @joined: the latest enable made it a user of @sink
 */
struct rv_encoder {
	struct rv_component *sink;
	u32 features;
	u32 privileges;
	bool optional_returns;
	bool has_context;
	bool chosen;
	u64 flags;
	bool joined;
};

/**
 * struct rv_sink - what is particular to a RAM sink
 * @chain: itself and its funnels, each before those that feed it
 * @encoders: those that it serves
 * @users: how many of them are enabled, or RV_SINK_BUSY while it is being started or drained
 * @device: for DMA; NULL for an SRAM
 * @start: the address of its memory, as it sees it
 * @limit: of an SRAM: the value of RAM_LIMIT
 * @size: bytes in its circular buffer
 * @memory: while a trace runs: those bytes, or for an SRAM, room to read them into
 * @allocated: bytes at @memory
 */
struct rv_sink {
	struct list_head chain;
	struct list_head encoders;
	atomic_t users;
	struct device *device;
	u64 start;
	u64 limit;
	size_t size;
	u8 *memory;
	size_t allocated;
};

#define RV_SINK_BUSY (-1)

/**
 * struct rv_component - a block of registers
 * @link: in rv_components
 * @member: in its sink's @chain or @encoders
 * @node: in the device tree
 * @base: NULL unless the registers are ours
 * @report: for SIMPLE_PT_GET_COMPONENT.  One with a problem is not driven.
 * @fault: what has gone wrong since the trace began, or NULL.  If set, it is not used.
 * @output: the next component on the path to a sink
 * @port: the input of @output that it feeds
 * @inputs: of a funnel: a bit for each input that carries a driven encoder's trace
 * @control: the value of TR_CONTROL while it is set up and not enabled
 * @timer: of an encoder or a funnel
 * @encoder: see above
 * @sink: see above
 */
struct rv_component {
	struct list_head link;
	struct list_head member;
	struct device_node *node;
	void __iomem *base;
	struct simple_pt_component report;
	const char *fault;
	struct rv_component *output;
	unsigned int port;
	u32 inputs;
	u32 control;
	struct rv_timer timer;
	union {
		struct rv_encoder encoder;
		struct rv_sink sink;
	};
};

/* The list does not change between rv_topology_probe() and rv_topology_remove(). */
extern struct list_head rv_components;

#define for_each_component(component)	  list_for_each_entry(component, &rv_components, link)
#define for_each_in_chain(component, ram) list_for_each_entry(component, &(ram)->sink.chain, member)
#define for_each_encoder(component, ram) \
	list_for_each_entry(component, &(ram)->sink.encoders, member)

static inline u32 rv_read(const struct rv_component *component, unsigned int offset)
{
	return readl(component->base + offset);
}

static inline void rv_write(const struct rv_component *component, unsigned int offset, u32 value)
{
	writel(value, component->base + offset);
}

static inline bool rv_is_driven(const struct rv_component *component, u64 kind)
{
	return component->report.kind == kind && !list_empty(&component->member);
}

static inline bool rv_is_shared(const struct rv_component *ram)
{
	return !list_is_singular(&ram->sink.encoders);
}

/* component.c.  A bool result means success.  On failure, most also record a fault. */
bool rv_poll(const struct rv_component *component, unsigned int offset, u32 mask, u32 value);
bool rv_fail(struct rv_component *component, const char *fault);
bool rv_set(struct rv_component *component, unsigned int offset, u32 value, u32 mask);
bool rv_try(struct rv_component *component, unsigned int offset, u32 field, u32 value);
bool rv_ask(struct rv_component *component, const char *name, unsigned int offset, u32 field,
	    u32 value);
void rv_note_refusal(struct rv_component *component, const char *name);
__printf(2, 3) bool rv_reject(struct rv_component *component, const char *format, ...);
bool rv_deactivate(struct rv_component *component);
bool rv_reset(struct rv_component *component);
bool rv_enable(struct rv_component *component);
bool rv_disable(struct rv_component *component);

/* drain.c */
bool rv_is_sync(const u8 *bytes);
enum spt_ending rv_drain(struct rv_component *ram, const struct spt_stretch *stretch, bool whole);

/* encoder.c */
bool rv_encoder_discover(struct rv_component *encoder);
bool rv_encoder_name_source(struct rv_component *encoder, bool shared);
void rv_encoders_agree(struct rv_component *ram);
u32 rv_encoder_features(const struct rv_component *encoder);
unsigned int rv_encoder_source_bits(const struct rv_component *encoder);
unsigned int rv_encoder_source_id(const struct rv_component *encoder);
bool rv_encoder_set_up(struct rv_component *encoder);

/* sink.c */
bool rv_sink_discover(struct rv_component *ram);
int rv_sink_allocate(struct rv_component *ram, u64 ring_size);
void rv_sink_free(struct rv_component *ram);
bool rv_sink_set_up(struct rv_component *ram);
bool rv_sink_rewind(struct rv_component *ram);
bool rv_sink_fetch(struct rv_component *ram, size_t *next, bool *wrapped);

/* timer.c */
void rv_timer_discover(struct rv_component *component);
void rv_timers_measure(void);
void rv_timers_agree(struct rv_component *ram);
bool rv_timer_set_up(struct rv_component *component, bool stamps);
struct rv_instant rv_timer_sample(const struct rv_component *source);
u64 rv_timer_read(const struct rv_component *source);

/* topology.c */
int rv_topology_probe(struct simple_pt_refusal *why);
void rv_topology_remove(void);
int rv_topology_describe(u64 index, struct simple_pt_component *report);
struct rv_component *rv_encoder_of(unsigned int cpu);

#endif
