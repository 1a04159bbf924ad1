// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/public/signals.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/emulator/plugin/backend.h"
#include "record/emulator/plugin/log.h"
#include "record/emulator/plugin/public/interface.h"
#include "record/emulator/plugin/public/pages.h"
#include "record/emulator/plugin/guest.h"

#define FILTER_SIZE 65536
/* The C library has little room for the thread-local variables of a plugin. */
#define MAX_OPEN_FRAMES 4
/* A stack pointer this far below a frame is taken to be on another stack. */
#define MAX_HANDLER_STACK (1 << 20)

/* The same on all three architectures: SA_RESTORER, and where uc_stack is in a ucontext. */
#define HAS_RESTORER	   0x04000000
#define CONTEXT_STACK	   16
#define CONTEXT_STACK_SIZE 32

struct registers {
	uint64_t pc, sp, link;
};

/*
 * That of a handler that is running. While there is one, a jump to a handler may be just that: a
 * loop, or a tail call of the handler that this one has replaced.
 */
struct open_frame {
	uint64_t address;
	uint64_t interrupted_pc;
	/* Once the stack pointer is outside this, the handler was left, as by longjmp(). */
	struct address_range stack;
};

static const struct guest *guest;
static struct qemu_plugin_register *pc_register, *sp_register, *link_register;

/*
 * Trees of one-byte ranges, under the backend's lock. Nothing is ever removed, since a signal may
 * be on its way to a handler that has just been replaced.
 */
static void *handlers, *restorers;
/* Indexed by the low bits of an address. It spares nearly every block the lock. */
static atomic_bool may_be_handler[FILTER_SIZE];

static __thread unsigned int nr_open_frames __attribute__((tls_model("initial-exec")));
/* The innermost is last. */
static __thread struct open_frame open_frames[MAX_OPEN_FRAMES];

static uint64_t read_register(struct qemu_plugin_register *handle)
{
	uint64_t value = 0;

	if (handle)
		interface_read_register(handle, &value);
	return value;
}

static uint64_t read_word(uint64_t address)
{
	uint64_t word = 0;

	interface_read_memory(address, &word, sizeof(word));
	return word;
}

uint64_t signals_start(const struct guest *emulated)
{
	guest = emulated;
	pc_register = interface_find_register(guest->pc_name);
	sp_register = interface_find_register(guest->sp_name);
	if (guest->link_name)
		link_register = interface_find_register(guest->link_name);
	return read_register(sp_register);
}

static bool is_in(void *const *tree, uint64_t address)
{
	bool is_found;

	backend->lock();
	is_found = ranges_find(tree, address);
	backend->unlock();
	return is_found;
}

static void add_to(void **tree, uint64_t address)
{
	struct address_range range = { address, address + 1 };

	backend->lock();
	if (range.end && !ranges_find(tree, address))
		ranges_add(tree, &range, sizeof(range));
	backend->unlock();
}

static void add_handler(uint64_t action_address)
{
	struct {
		uint64_t handler, flags, restorer;
	} action;

	if (!action_address || !interface_read_memory(action_address, &action, sizeof(action)) ||
	    action.handler <= (uintptr_t)SIG_IGN)
		return;
	if (action.flags & HAS_RESTORER)
		add_to(&restorers, action.restorer);
	add_to(&handlers, action.handler);
	may_be_handler[action.handler % FILTER_SIZE] = true;
}

static void close_frames_outside(uint64_t sp)
{
	while (nr_open_frames && (sp < open_frames[nr_open_frames - 1].stack.start ||
				  sp >= open_frames[nr_open_frames - 1].stack.end))
		nr_open_frames--;
}

void signals_before_syscall(const struct guest_call *call)
{
	if (call->kind == SYSCALL_SIGACTION)
		add_handler(call->arguments[1]);
	/* The trampoline's block has closed any frames that lay within this one. */
	if (call->kind == SYSCALL_SIGRETURN && nr_open_frames)
		nr_open_frames--;
}

/* The registers that are saved in the frame at @address. */
static struct registers read_frame(uint64_t address)
{
	const struct guest_signal_frame *layout = &guest->signal_frame;
	uint64_t context = address + layout->context;

	return (struct registers){ read_word(context + layout->pc), read_word(context + layout->sp),
				   link_register ? read_word(context + layout->link) : 0 };
}

static bool is_open(uint64_t address)
{
	return nr_open_frames && open_frames[nr_open_frames - 1].address == address &&
	       open_frames[nr_open_frames - 1].interrupted_pc == read_frame(address).pc;
}

/* Whether QEMU has just built a signal frame, for a handler that has not yet begun. */
static bool begins_handler(struct registers registers)
{
	uint64_t returns_to;

	if (!is_in(&handlers, registers.pc))
		return false;
	returns_to = link_register ? registers.link : read_word(registers.sp);
	return (pages_is_vdso(returns_to) || is_in(&restorers, returns_to)) &&
	       !is_open(registers.sp);
}

/* With several signals at once, each frame interrupts the handler of the one before. */
static struct registers log_interrupt(struct registers registers)
{
	for (int i = 0; i < NSIG && begins_handler(registers); i++)
		registers = read_frame(registers.sp);
	log_event(EVENT_INTERRUPT, &(struct event){ .code.address = registers.pc });
	return registers;
}

static void open_frame(uint64_t address)
{
	uint64_t context = address + guest->signal_frame.context;
	uint64_t signal_stack = read_word(context + CONTEXT_STACK);
	/* Its end allows for the return address, which an x86-64 handler pops before sigreturn(). */
	struct open_frame frame = { address,
				    read_frame(address).pc,
				    { address - MAX_HANDLER_STACK,
				      address + sizeof(uint64_t) + 1 } };

	if (address - signal_stack < read_word(context + CONTEXT_STACK_SIZE))
		frame.stack.start = signal_stack;
	if (nr_open_frames == MAX_OPEN_FRAMES)
		memmove(open_frames, open_frames + 1, --nr_open_frames * sizeof(frame));
	open_frames[nr_open_frames++] = frame;
}

static struct registers read_registers(uint64_t pc)
{
	return (struct registers){ pc, read_register(sp_register), read_register(link_register) };
}

static __attribute__((noinline)) void look_at_registers(uint64_t pc)
{
	struct registers registers = read_registers(pc);

	if (may_be_handler[pc % FILTER_SIZE] && begins_handler(registers)) {
		close_frames_outside(log_interrupt(registers).sp);
		open_frame(registers.sp);
	} else {
		close_frames_outside(registers.sp);
	}
}

void signals_enter_block(uint64_t pc)
{
	if (nr_open_frames ||
	    atomic_load_explicit(&may_be_handler[pc % FILTER_SIZE], memory_order_relaxed))
		look_at_registers(pc);
}

void signals_log_block(unsigned int vcpu, void *word)
{
	signals_enter_block((union log_word){ .raw = (uintptr_t)word }.run.address);
	log_run(vcpu, word);
}

/*
 * QEMU is about to die of the signal, but does not say which it is. So a copy of the process goes
 * ahead and dies first. It sends no SIGCHLD, and dumps no core.
 */
void signals_log_death(void)
{
	uint64_t pc;
	pid_t copy;
	int status;

	if (interface_read_register(pc_register, &pc))
		log_interrupt(read_registers(pc));
	copy = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
	if (!copy)
		prctl(PR_SET_DUMPABLE, 0);
	else if (copy > 0 && waitpid(copy, &status, __WALL) == copy && WIFSIGNALED(status))
		log_event(EVENT_STATUS,
			  &(struct event){ .status = { getpid(), gettid(), WTERMSIG(status) } });
}
