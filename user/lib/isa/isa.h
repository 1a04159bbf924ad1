/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Instruction sets: lengths, branch kinds and disassembly. They know nothing of packets. */
#ifndef SPT_LIB_ISA_ISA_H
#define SPT_LIB_ISA_ISA_H

#include "lib/base/util.h"

#define MAX_INSTRUCTION_SIZE 15
/* How many instructions isa_saves_caller() reads. Of glibc's setjmp() it needs 20. */
#define MAX_SETJMP_LENGTH 32

/* An instruction set and the options that affect its decoding. The 64-bit modes come first. */
enum code_mode {
	MODE_X86_64,
	MODE_RV64,
	MODE_RV64_ZCM, /* with Zcmp and Zcmt, which take the encodings of C.FSDSP */
	MODE_A64,
	MODE_A64_WFX, /* on a core that traces WFI and WFE as it does branches */
	MODE_X86_32,
	MODE_X86_16,
	MODE_RV32,
	MODE_RV32_ZCM,
	NR_CODE_MODES,
};

enum branch_kind {
	/* The code alone says where these lead. */
	BRANCH_NONE,
	BRANCH_SPACE_SWITCH, /* not a branch, but may produce a packet: MOV CR3 */
	BRANCH_TRACE_WRITE,  /* likewise: PTWRITE */
	BRANCH_WAYPOINT,     /* not a branch, but Arm's trace gives it an atom: ISB */
	BRANCH_JUMP,
	BRANCH_CALL,
	/* These need the trace. */
	BRANCH_CONDITIONAL,
	BRANCH_RETURN,
	BRANCH_INDIRECT_JUMP,
	BRANCH_INDIRECT_CALL,
	BRANCH_FAR_JUMP,
	BRANCH_FAR_CALL, /* system calls and software interrupts too */
	BRANCH_FAR_RETURN,
	BRANCH_VM_ENTRY,
	/* The bytes are missing, or are no instruction. */
	BRANCH_INVALID,
};

/* Further properties of a branch. The first four let a trace leave out its target. */
enum branch_trait {
	TRAIT_POPS = BIT(0),	 /* a return, or a call that is one too */
	TRAIT_RELATIVE = BIT(1), /* indirect, but the instruction before gives its displacement */
	TRAIT_ABSOLUTE = BIT(2), /* likewise, and the displacement is the target itself */
	TRAIT_TABLE = BIT(3),	 /* the displacement indexes the jump table */
	TRAIT_CUSTOM = BIT(4),	 /* a vendor's instruction, which may or may not branch */
};

#define TRAITS_SEQUENTIAL (TRAIT_RELATIVE | TRAIT_ABSOLUTE)

/* What the code before a return or an indirect jump has done to the stack. */
enum stack_effect {
	STACK_KEPT,
	STACK_COPIED,	       /* the pointer comes from another register, as in some epilogues */
	STACK_LOADED,	       /* it comes from memory */
	STACK_RETURN_REPLACED, /* a retpoline has put its target in place of the return address */
	STACK_RETURN_DROPPED,  /* a return thunk has dropped that of its own call */
};

struct instruction {
	u8 length;
	u8 traits;
	enum branch_kind kind;
	s32 displacement; /* of a direct branch, from the next instruction */
};

static inline bool needs_trace(enum branch_kind kind)
{
	return kind >= BRANCH_CONDITIONAL;
}

static inline bool is_direct_branch(enum branch_kind kind)
{
	return kind == BRANCH_JUMP || kind == BRANCH_CALL;
}

static inline bool is_64_bit(enum code_mode mode)
{
	return mode < MODE_X86_32;
}

static inline u64 wrap_address(enum code_mode mode, u64 address)
{
	return is_64_bit(mode) ? address : (u32)address;
}

/* Registers go by their numbers in gdb's remote protocol. */
struct debugger_facts {
	const char *architecture; /* as gdb's "set architecture" spells it */
	unsigned int pc_register;
	unsigned int sp_register;
};

/* What a program's files say of the processor that they are for. */
struct code_facts {
	bool has_mode;
	enum code_mode mode;
	u64 jump_table; /* for TRAIT_TABLE, or 0 */
};

struct code_section {
	const char *name;
	const u8 *bytes;
	size_t size;
	u64 address; /* 0 unless it is mapped with the code */
};

/*
 * To add an instruction set, add its modes above, fill this in, and list it in isa.c. The functions
 * further down say what each operation does. Those marked optional may be NULL.
 */
struct isa {
	struct instruction (*decode)(enum code_mode mode, const u8 *bytes, size_t size,
				     size_t behind);
	void (*disassemble)(enum code_mode mode, const u8 *bytes, size_t size, u64 address,
			    char *text, size_t text_size);
	size_t (*plt_slot)(enum code_mode mode, const u8 *bytes, size_t size, u64 address,
			   u64 *slot);
	bool (*halts)(u32 code);
	enum stack_effect (*stack_effect)(enum code_mode mode, const u8 *bytes, size_t size);
	bool (*saves_caller)(enum code_mode mode, const u8 *bytes, size_t size, size_t entry);
	/* Optional. */
	enum stack_effect (*thunk_effect)(enum code_mode mode, const u8 *bytes, size_t size);
	size_t (*try_size)(enum code_mode mode, const u8 *bytes, size_t handler);
	const char *(*far_branch_name)(enum code_mode mode, const u8 *bytes, size_t size);
	/*
	 * Updates @facts from a section of an ELF file. The mode in @facts may
	 * be another file's.
	 */
	void (*take_section)(const struct code_section *section, struct code_facts *facts);
	/* The instructions alone say when the kernel turns interrupts on and off. */
	bool shows_interrupt_flag;
};

extern const struct isa x86_isa, riscv_isa, a64_isa;

/* What the table in isa.c says of a mode. */
struct mode_facts {
	const struct isa *isa;
	struct debugger_facts debugger;
	/* e_machine in an ELF file of such code; 0 for a variant that the header does not show. */
	u16 elf_machine;
	u16 irelative;	   /* the relocation for an indirect function */
	bool plt_has_base; /* stubs find their slots from a register, not from their own address */
	/* Whether its addresses may be relative to a segment whose base is not 0. */
	enum {
		SEGMENTS_NEVER,
		SEGMENTS_AFTER_FAR_BRANCH,
		SEGMENTS_ALWAYS
	} segments;
};

extern const struct mode_facts code_modes[NR_CODE_MODES];

/* Fails if spt does not know the machine. */
bool isa_mode_of_elf(unsigned int machine, bool is_64_bit_class, enum code_mode *mode);

/* The @behind bytes before @bytes are the instruction that ran last, if that is known. */
struct instruction isa_decode(enum code_mode mode, const u8 *bytes, size_t size, size_t behind);
/* For one thread only. */
void isa_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
		     size_t text_size);
const char *isa_mode_name(enum code_mode mode);
/* The name to list for a far call or return, other than a system call or its return; or NULL. */
const char *isa_far_branch_name(enum code_mode mode, const u8 *bytes, size_t size);

/*
 * Finds the slot through which the PLT stub at @address jumps. On i386, *@slot comes in as the
 * value of %ebx. Returns the stub's length up to its use of the slot, or 0 if this is no stub.
 */
size_t isa_plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address, u64 *slot);

/* Whether this instruction, of exactly @size bytes, waits for an interrupt. */
bool isa_halts(enum code_mode mode, const u8 *bytes, size_t size);

/*
 * The stack effect of the instructions at the end of @bytes, since the last
 * unconditional branch.
 */
enum stack_effect isa_stack_effect(enum code_mode mode, const u8 *bytes, size_t size);
/* If @bytes hold a retpoline or a return thunk, its effect on the stack. */
enum stack_effect isa_thunk_effect(enum code_mode mode, const u8 *bytes, size_t size);
/* Whether the function at @entry in @bytes begins as setjmp() does. */
bool isa_saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry);
/*
 * OCaml pushes the address of a handler as it enters a "try", and puts the handler after the code
 * that it guards. Returns the size of that code, or 0 if nothing in @bytes pushes @handler.
 */
size_t isa_try_size(enum code_mode mode, const u8 *bytes, size_t handler);

#endif
