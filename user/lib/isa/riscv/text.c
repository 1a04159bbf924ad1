// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * RISC-V disassembly, through LLVM's C interface. Loading that library takes longer than most
 * decodes do, so it waits until an instruction is to be shown.
 */
#include <dlfcn.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/unaligned.h"
#include "lib/isa/riscv/riscv.h"

#define OLDEST_LLVM   14
#define LLVM_WITH_ZCM 17
#define NEWEST_LLVM   40

#define FEATURES "+m,+a,+f,+zba,+zbb,+zbc,+zbs,"

/* As llvm-c/Disassembler.h declares them. */
static struct {
	bool tried;
	int version;
	void *(*create)(const char *triple, const char *cpu, const char *features, void *info,
			int tag_type, void *get_operand, void *look_up);
	size_t (*disassemble)(void *context, const u8 *bytes, u64 size, u64 address, char *text,
			      size_t text_size);
	void *contexts[NR_CODE_MODES];
} llvm;

static bool load_version(int version)
{
	static const char *const setup[] = { "LLVMInitializeRISCVTargetInfo",
					     "LLVMInitializeRISCVTargetMC",
					     "LLVMInitializeRISCVDisassembler" };
	__autofree char *name = xasprintf("libLLVM-%d.so", version);
	void *library = dlopen(name, RTLD_LAZY);

	if (!library)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(setup); i++) {
		void (*initialise)(void) = dlsym(library, setup[i]);

		if (!initialise)
			return false;
		initialise();
	}
	llvm.version = version;
	llvm.create = dlsym(library, "LLVMCreateDisasmCPUFeatures");
	llvm.disassemble = dlsym(library, "LLVMDisasmInstruction");
	return true;
}

static void load(void)
{
	llvm.tried = true;
	for (int version = NEWEST_LLVM; version >= OLDEST_LLVM; version--)
		if (load_version(version))
			return;
	notice("RISC-V instructions are shown as numbers; to disassemble them, install LLVM's library, version %d or later (libllvm%d)",
	       OLDEST_LLVM, OLDEST_LLVM);
}

static const char *features_of(enum code_mode mode)
{
	if (!has_zcm(mode))
		return FEATURES "+c,+d,+v,+zfh";
	return llvm.version < LLVM_WITH_ZCM ? FEATURES "+c" : FEATURES "+zca,+zcb,+zcmp,+zcmt";
}

static void *context_for(enum code_mode mode)
{
	if (!llvm.tried)
		load();
	if (llvm.version && !llvm.contexts[mode])
		llvm.contexts[mode] = llvm.create(is_64_bit(mode) ? "riscv64" : "riscv32", "",
						  features_of(mode), NULL, 0, NULL, NULL);
	return llvm.contexts[mode];
}

void riscv_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
		       size_t text_size)
{
	struct instruction insn = riscv_decode(mode, bytes, size, 0);
	void *context = context_for(mode);
	char line[128], *last;

	if (!context || !llvm.disassemble(context, bytes, size, address, line, sizeof(line))) {
		snprintf(text, text_size, ".insn 0x%0*llx", 2 * insn.length,
			 get_le(bytes, insn.length));
		return;
	}
	for (char *tab = line; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	/* LLVM gives a branch's offset, and the reader wants its target. */
	last = strrchr(line, ' ');
	if (last && (is_direct_branch(insn.kind) || insn.kind == BRANCH_CONDITIONAL))
		snprintf(last, line + sizeof(line) - last, " 0x%llx",
			 wrap_address(mode, address + insn.length + insn.displacement));
	snprintf(text, text_size, "%s", line + strspn(line, " "));
}
