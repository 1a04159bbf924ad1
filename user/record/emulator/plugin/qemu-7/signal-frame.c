// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#include "record/emulator/plugin/qemu-7/internals.h"

/* A frame is a return address, a ucontext and a siginfo. The saved FPU state need not move. */
#define WORD	      8
#define UCONTEXT_SIZE 304
#define SIGINFO_SIZE  128

/* As gdb numbers them. */
enum {
	REGISTER_RDX = 3,
	REGISTER_RSI = 4,
	REGISTER_RSP = 7,
};

static qemu_read_register_fn *read_register;
static int (*write_register)(struct qemu_cpu *cpu, uint8_t *value, int number);
static __thread bool may_have_new_frame;

static void set_register(int number, uint64_t value)
{
	write_register(thread_cpu, (uint8_t *)&value, number);
}

static void align_new_frame(void)
{
	uint64_t frame;

	if (!may_have_new_frame)
		return;
	may_have_new_frame = false;
	frame = qemu_register(read_register, REGISTER_RSP);
	/* A handler's arguments point into its frame. */
	if (frame % 16 || qemu_register(read_register, REGISTER_RDX) != frame + WORD ||
	    qemu_register(read_register, REGISTER_RSI) != frame + WORD + UCONTEXT_SIZE ||
	    !(page_get_flags(frame - WORD) & QEMU_PAGE_WRITE))
		return;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	memmove((void *)(guest_base + frame - WORD), (void *)(guest_base + frame),
		WORD + UCONTEXT_SIZE + SIGINFO_SIZE);
	set_register(REGISTER_RSP, frame - WORD);
	set_register(REGISTER_RDX, frame);
	set_register(REGISTER_RSI, frame + UCONTEXT_SIZE);
}

/* QEMU calls sigorset() just before it builds a signal frame. It may build several in a row. */
static int sigorset_in_qemu(sigset_t *result, const sigset_t *left, const sigset_t *right)
{
	align_new_frame();
	may_have_new_frame = thread_cpu;
	return sigorset(result, left, right);
}

/* QEMU calls sigdelset() after the last frame, before the program resumes. */
static int sigdelset_in_qemu(sigset_t *set, int signal)
{
	align_new_frame();
	return sigdelset(set, signal);
}

bool signal_frames_align(void)
{
	read_register = (qemu_read_register_fn *)dlsym(RTLD_DEFAULT, "x86_cpu_gdb_read_register");
	write_register = dlsym(RTLD_DEFAULT, "x86_cpu_gdb_write_register");
	return write_register && import_redirect("sigorset", sigorset_in_qemu) &&
	       import_redirect("sigdelset", sigdelset_in_qemu);
}
