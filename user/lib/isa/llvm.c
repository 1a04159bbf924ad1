// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Loading LLVM takes longer than most decodes, so it is loaded only for the first disassembly. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/isa/llvm.h"

#define OLDEST_LLVM 14
#define NEWEST_LLVM 40

/* The functions are as llvm-c/Disassembler.h declares them. */
static struct {
	pthread_mutex_t lock;
	bool tried[NR_CODE_MODES];
	void *contexts[NR_CODE_MODES];
	void *library;
	int version;
	void *(*create)(const char *triple, const char *cpu, const char *features, void *info,
			int tag_type, void *get_operand, void *look_up);
	size_t (*disassemble)(void *context, const u8 *bytes, u64 size, u64 address, char *text,
			      size_t text_size);
} llvm = { .lock = PTHREAD_MUTEX_INITIALIZER };

static bool load(void)
{
	for (int version = NEWEST_LLVM; !llvm.library && version >= OLDEST_LLVM; version--) {
		__autofree char *name = xasprintf("libLLVM-%d.so", version);

		llvm.library = dlopen(name, RTLD_LAZY);
		llvm.version = version;
	}
	if (!llvm.library)
		return false;
	llvm.create = dlsym(llvm.library, "LLVMCreateDisasmCPUFeatures");
	llvm.disassemble = dlsym(llvm.library, "LLVMDisasmInstruction");
	return true;
}

static bool initialise(const struct llvm_target *target)
{
	static const char *const parts[] = { "TargetInfo", "TargetMC", "Disassembler" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		__autofree char *name = xasprintf("LLVMInitialize%s%s", target->name, parts[i]);
		void (*function)(void) = dlsym(llvm.library, name);

		if (!function)
			return false;
		function();
	}
	return true;
}

static void *context_for(const struct llvm_target *target, enum code_mode mode)
{
	if (llvm.tried[mode])
		return llvm.contexts[mode];
	llvm.tried[mode] = true;
	if (load() && initialise(target))
		llvm.contexts[mode] =
			llvm.create(target->triple, "", target->features(mode, llvm.version), NULL,
				    0, NULL, NULL);
	else
		notice("%s instructions are shown as numbers; to disassemble them, install LLVM's library, version %d or later (libllvm%d)",
		       target->title, OLDEST_LLVM, OLDEST_LLVM);
	return llvm.contexts[mode];
}

bool llvm_disassemble(const struct llvm_target *target, enum code_mode mode, const u8 *bytes,
		      size_t size, char text[LLVM_TEXT_SIZE])
{
	void *context;
	size_t blanks;
	bool known;

	pthread_mutex_lock(&llvm.lock);
	context = context_for(target, mode);
	known = context && llvm.disassemble(context, bytes, size, 0, text, LLVM_TEXT_SIZE);
	pthread_mutex_unlock(&llvm.lock);
	if (!known)
		return false;
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	blanks = strspn(text, " ");
	memmove(text, text + blanks, strlen(text + blanks) + 1);
	return true;
}

void llvm_replace_offset(char text[LLVM_TEXT_SIZE], u64 address)
{
	char *last = strrchr(text, ' ');

	if (last)
		snprintf(last, text + LLVM_TEXT_SIZE - last, " 0x%llx", address);
}
