/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A model of the RISC-V Trace Control Interface 1.0, with N-Trace encoders:
 *
 *   plugin.c                   joins it to QEMU
 *   board.c                    which components there are, and the device tree that says so
 *   component.c                what all have: Active, Enable, Empty, and a queue of messages
 *   encoder.c timer.c sink.c   the other registers
 *   flow.c                     what a hart runs, as messages
 *   log.c                      what a hart runs, as a record to check traces against
 *
 * A hart belongs to its own thread. Components are anyone's, under board_lock.
 */
#ifndef RISCV_MODEL_H
#define RISCV_MODEL_H

#include <pthread.h>

#include "../qemu/riscv-hooks.h"
#include "lib/base/vec.h"
#include "record/emulator/ntrace-encoder.h"

#define COMPONENT_BYTES 4096

/* The registers that all components have. */
#define CONTROL	       0x00
#define IMPLEMENTATION 0x04
#define CONTROL_ACTIVE BIT(0)
#define CONTROL_ENABLE BIT(1)
#define CONTROL_EMPTY  BIT(3)

#define TIMER_CONTROL 0x40
#define TIMER_LOW     0x48
#define TIMER_HIGH    0x4c

/* The values are those of the implementation register. */
enum kind {
	ENCODER = 0x1,
	FUNNEL = 0x8,
	RAM_SINK = 0x9,
	ATB_BRIDGE = 0xe,
};

/* What sets a component apart from the usual one of its kind. */
enum trait {
	MINIMAL = BIT(0), /* only what the specification requires */
	E_TRACE = BIT(1),
	BEFORE_1_0 = BIT(2),
	STUCK = BIT(3),	  /* never becomes Active */
	CLOGGED = BIT(4), /* never becomes Empty again */
	SRAM = BIT(5),
	FIXED = BIT(6), /* its place in memory cannot be chosen */
};

struct component {
	enum kind kind;
	unsigned int traits;
	u64 address;
	struct hart *hart; /* of an encoder */
	struct component *output;
	unsigned int port; /* of @output */

	u32 registers[COMPONENT_BYTES / 4]; /* as written, made legal */
	u32 state;			    /* Active and Enable, as they have taken effect */
	unsigned int delay;		    /* reads of the control register until they do */
	VEC(u8) queue;
	u8 *sram;
};

#define REGISTER(component, offset) ((component)->registers[(offset) / 4])

/* A register whose @writable bits hold any value. Writing a one outside @defined is an error. */
struct register_rule {
	u32 offset;
	u32 defined;
	u32 writable;
};

struct component_type {
	const struct register_rule *rules; /* from CONTROL on, up to one with nothing defined */
	/* These are optional. */
	u32 (*read)(struct component *component, u32 offset);
	u32 (*legalize)(struct component *component, u32 offset, u32 value);
	void (*check_settings)(struct component *component);
};

/* What an encoder's registers ask of its hart. */
struct flow_settings {
	struct ntrace_encoder_config messages;
	u8 privileges; /* a bit for each that is traced */
	u64 sync_messages;
	u64 sync_halfwords;
};

/* Small enough to be the argument of a callback. */
struct instruction {
	u16 offset; /* in its block */
	u8 kind;
	u8 length;
	u8 constant_register;
	u8 target_register;
};

struct hart {
	int id;
	int cpu; /* Linux's number for it */
	struct component *encoder;
	u64 context;
	bool watched; /* also written under board_lock */

	struct flow_settings settings;
	u64 block;
	u8 privilege;
	/* The traced instruction that has started. It counts once it completes. */
	bool running;
	struct instruction instruction;
	u64 address;
	struct ntrace_encoder messages;

	struct hart_log *log;
};

/* plugin.c */
extern const struct riscv_services *machine;

/* board.c */
extern pthread_mutex_t board_lock;
extern struct hart *harts;
extern int nr_harts;
extern struct component *components;
extern int nr_components;
int board_build(const char *parts, int count);
void board_describe(void *fdt);
struct hart *hart_of_cpu(int cpu);

/* component.c */
void component_reset(struct component *component);
u32 component_read(struct component *component, u32 offset);
void component_write(struct component *component, u32 offset, u32 value);
/* Queues whole messages, and passes on what is due. */
void component_receive(struct component *component, const u8 *bytes, size_t size);
bool component_is_idle(const struct component *component);

/* encoder.c */
extern const struct component_type encoder_type;
bool encoder_wants_trace(const struct component *encoder);
struct flow_settings encoder_settings(const struct component *encoder);

/* timer.c */
#define TIMER_RULE                                \
	{                                         \
		TIMER_CONTROL, 0x3fff837f, 0x837b \
	}
u32 timer_legalize(struct component *component, u32 value);
u32 timer_read(const struct component *component, u32 offset);
bool timer_stamps_messages(const struct component *encoder);
u64 timer_now(const struct component *component);

/* sink.c */
extern const struct component_type sink_type;
/* Stores whole bursts; with @all, the rest too. */
void sink_store(struct component *sink, bool all);

/* flow.c */
void flow_instruction(struct hart *hart, struct instruction instruction);
void flow_trap(struct hart *hart, bool interrupt, const struct riscv_state *before,
	       const struct riscv_state *after);
void flow_context(struct hart *hart, u64 context);
bool flow_visit(struct hart *hart, const struct riscv_state *state);

/* log.c */
void log_open(const char *folder, bool brief);
void log_close(void);
void log_instruction(struct hart *hart);
void log_mark(u32 number);
void log_error(const struct component *component, const char *format, ...) __printf(2, 3);

#endif
