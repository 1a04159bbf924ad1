// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A plugin for qemu-x86_64 that knows the true call stack from the stack pointer. It shares no rule
 * with spt: a frame lives for as long as the stack pointer stays below its return address.
 *
 *	QEMU_PLUGIN=stack-log.so[,go=1] spt record ...
 *
 * At every PERIOD-th call of a thread, it adds a line to the file stacks.TID: the number of the
 * call, and the return addresses of the open calls, the outermost first and this call last. In Go,
 * a '|' stands where the thread went from a goroutine's stack to its own.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/vec.h"
#include "record/emulator/plugin/public/interface.h"
#include "record/emulator/x86-branch.h"
#include "rig/plugin.h"

#define PERIOD	       7
#define MAX_STACK_SIZE (1 << 20)

/* As gdb numbers them. */
#define REGISTER_RDX	 3
#define REGISTER_RSI	 4
#define REGISTER_RSP	 7
#define REGISTER_FS_BASE 24

/* In the ucontext that a signal's handler gets, and the siginfo follows. */
#define SAVED_RSI     112
#define SAVED_RDX     136
#define SAVED_RSP     160
#define UCONTEXT_SIZE 304

struct open_call {
	s64 slot; /* where the return address is, from the stack's origin */
	u64 returns_to;
};

struct stack {
	u64 goroutine; /* the address of its descriptor */
	u64 origin;    /* Go moves a stack when it grows, so its slots count from its end */
	VEC(struct open_call) calls;
};

/* The start of Go's descriptor, which its compilers and cgo rely on too. */
struct goroutine {
	u64 stack_start;
	u64 stack_end;
	u64 unused[4];
	u64 thread; /* whose first member is the descriptor for the thread's own stack */
};

QEMU_EXPORT int qemu_plugin_version;

/* QEMU 7.2 has the function, and later versions the handles. */
static qemu_read_register_fn *register_reader;
static struct qemu_plugin_register *handles[REGISTER_FS_BASE + 1];
static bool is_go;
static void *goroutines;
static pthread_mutex_t goroutines_lock = PTHREAD_MUTEX_INITIALIZER;

static __thread struct {
	struct stack own;
	struct stack signals;
	stack_t signal_area;
	struct stack *goroutine; /* whose stack it is on, or NULL */
	struct stack left;	 /* a copy of the last such, which another thread may go on with */
	bool has_branched; /* by a call, a return or an indirect jump, since the last block began */
	u64 returns_to;	   /* if by a call */
	u64 nr_calls;
	pid_t tid;
	int log;
} thread;

static __attribute__((constructor)) void set_version(void)
{
	qemu_plugin_version = qemu_interface_version();
}

static void find_registers(void)
{
	handles[REGISTER_RDX] = interface_find_register("rdx");
	handles[REGISTER_RSI] = interface_find_register("rsi");
	handles[REGISTER_RSP] = interface_find_register("rsp");
	handles[REGISTER_FS_BASE] = interface_find_register("fs_base");
}

static u64 read_register(int number)
{
	uint64_t value = 0;

	if (!qemu_reads_memory())
		return qemu_register(register_reader, number);
	interface_read_register(handles[number], &value);
	return value;
}

static struct x86_branch classify(const struct qemu_plugin_insn *insn, size_t size)
{
	u8 bytes[16] = {};

	if (!qemu_reads_memory())
		return x86_classify(qemu_plugin_insn_data(insn), size);
	return x86_classify(bytes, qemu_copy_instruction(insn, bytes, sizeof(bytes)));
}

static void lock_goroutines(void)
{
	pthread_mutex_lock(&goroutines_lock);
}

static void unlock_goroutines(void)
{
	pthread_mutex_unlock(&goroutines_lock);
}

/* Zeroes, if the program could not read it. */
static void read_memory(void *to, u64 address, size_t size)
{
	memset(to, 0, size);
	if (qemu_reads_memory())
		interface_read_memory(address, to, size);
	else if (page_get_flags(address) & QEMU_PAGE_READ)
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		memcpy(to, (void *)(guest_base + address), size);
}

static int order_goroutines(const void *left, const void *right)
{
	return compare(((const struct stack *)left)->goroutine,
		       ((const struct stack *)right)->goroutine);
}

/* NULL if @pointer is not in the stack of the running goroutine. */
static struct stack *goroutine_stack(u64 pointer)
{
	struct stack key = {}, **known;
	struct goroutine goroutine;
	u64 system;

	read_memory(&key.goroutine, read_register(REGISTER_FS_BASE) - sizeof(u64), sizeof(u64));
	read_memory(&goroutine, key.goroutine, sizeof(goroutine));
	read_memory(&system, goroutine.thread, sizeof(system));
	if (!system || system == key.goroutine || pointer < goroutine.stack_start ||
	    pointer >= goroutine.stack_end)
		return NULL;
	lock_goroutines();
	known = tsearch(&key, &goroutines, order_goroutines);
	if (*known == &key)
		*known = memcpy(xcalloc(1, sizeof(key)), &key, sizeof(key));
	unlock_goroutines();
	(*known)->origin = goroutine.stack_end;
	return *known;
}

/* OCaml 5 calls to and fro between two stacks. Only slots on the same one can be compared. */
static void drop_below(struct stack *stack, s64 slot)
{
	for (size_t i = stack->calls.count; i--;) {
		if (llabs(stack->calls.items[i].slot - slot) > MAX_STACK_SIZE)
			continue;
		if (stack->calls.items[i].slot >= slot)
			return;
		stack->calls.count = i;
	}
}

/* The stack that @pointer is in, without the calls whose slots lie below it. */
static struct stack *move_to(u64 pointer)
{
	struct stack *stack = &thread.signals;

	if (pointer - (size_t)thread.signal_area.ss_sp >= thread.signal_area.ss_size) {
		stack = is_go ? goroutine_stack(pointer) : NULL;
		thread.signals.calls.count = 0;
		if (stack) {
			thread.own.calls.count = thread.left.calls.count = 0;
		} else if (thread.goroutine) {
			vec_for_each(call, &thread.goroutine->calls)
				*vec_push(&thread.left.calls) = *call;
		}
		thread.goroutine = stack;
		stack = stack ?: &thread.own;
	}
	drop_below(stack, (s64)(pointer - stack->origin));
	return stack;
}

static void print_calls(FILE *line, const struct stack *stack)
{
	vec_for_each(call, &stack->calls)
		fprintf(line, " %llx", call->returns_to);
}

/* Each line is written at once, since the program may end at any time. */
static void log_stack(void)
{
	__autofree char *text = NULL;
	size_t size;
	FILE *line = open_memstream(&text, &size);

	fprintf(line, "%llx", thread.nr_calls);
	print_calls(line, thread.goroutine ?: &thread.left);
	if (thread.left.calls.count)
		fputs(" |", line);
	print_calls(line, &thread.own);
	print_calls(line, &thread.signals);
	fclose(line);
	if (!thread.tid) {
		__autofree char *name = xasprintf("stacks.%d", thread.tid = gettid());

		thread.log = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	}
	dprintf(thread.log, "%s\n", text);
}

static u64 read_word(u64 address)
{
	u64 word;

	read_memory(&word, address, sizeof(word));
	return word;
}

/* As the last branch left it, even if signals' handlers are about to run first. */
static u64 stack_pointer(void)
{
	u64 rsp = read_register(REGISTER_RSP);
	u64 rdx = read_register(REGISTER_RDX);
	u64 rsi = read_register(REGISTER_RSI);

	while (rdx == rsp + sizeof(u64) && rsi == rdx + UCONTEXT_SIZE) {
		rsp = read_word(rdx + SAVED_RSP);
		rsi = read_word(rdx + SAVED_RSI);
		rdx = read_word(rdx + SAVED_RDX);
	}
	return rsp;
}

static void take_call(u64 slot)
{
	struct stack *stack = move_to(slot + sizeof(u64));

	*vec_push(&stack->calls) =
		(struct open_call){ (s64)(slot - stack->origin), thread.returns_to };
	if (++thread.nr_calls % PERIOD == 0)
		log_stack();
}

/* A new goroutine begins on the stack of one that has ended, just where that made its last call. */
static void drop_overwritten(struct stack *stack)
{
	const struct open_call *last = stack->calls.count ? vec_last(&stack->calls) : NULL;

	if (stack->goroutine && last && read_word(stack->origin + last->slot) != last->returns_to)
		stack->calls.count--;
}

static void on_branch(unsigned int vcpu, void *returns_to)
{
	thread.has_branched = true;
	thread.returns_to = (size_t)returns_to;
}

/* Only between two of QEMU's blocks are the registers up to date. */
static void on_block(unsigned int vcpu, void *data)
{
	u64 pointer;

	if (!thread.has_branched)
		return;
	thread.has_branched = false;
	pointer = stack_pointer();
	if (thread.returns_to && read_word(pointer) == thread.returns_to)
		take_call(pointer);
	else
		drop_overwritten(move_to(pointer));
}

static void on_syscall(uint64_t id, unsigned int vcpu, int64_t number, uint64_t a1, uint64_t a2,
		       uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8)
{
	if (number == SYS_sigaltstack && a1)
		read_memory(&thread.signal_area, a1, sizeof(thread.signal_area));
}

/* A child process keeps its parent's calls, but has a log of its own. */
static void on_syscall_done(uint64_t id, unsigned int vcpu, int64_t number, int64_t result)
{
	if (!result && (number == SYS_clone || number == SYS_fork || number == SYS_vfork))
		thread.nr_calls = thread.tid = 0;
}

/*
 * At an exit QEMU frees all callbacks, and a thread that is inside one crashes if another follows it.
 * QEMU calls the newest first, so registering after spt's plugin leaves that slow one for last.
 */
static void watch_system_calls(uint64_t id)
{
	static bool is_watching;

	if (is_watching)
		return;
	is_watching = true;
	qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
	qemu_plugin_register_vcpu_syscall_ret_cb(id, on_syscall_done);
}

static void on_translate(uint64_t id, struct qemu_plugin_tb *block)
{
	struct qemu_plugin_insn *last =
		qemu_plugin_tb_get_insn(block, qemu_plugin_tb_n_insns(block) - 1);
	size_t size = qemu_plugin_insn_size(last);
	struct x86_branch branch = classify(last, size);
	/* A call of the next instruction only reads its address. */
	bool calls = branch.kind == X86_INDIRECT_CALL ||
		     (branch.kind == X86_CALL && branch.displacement);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is only a word to carry. */
	void *returns_to = calls ? (void *)(qemu_plugin_insn_vaddr(last) + size) : NULL;

	watch_system_calls(id);
	if (qemu_reads_memory() && !handles[REGISTER_RSP])
		find_registers();
	qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, QEMU_CALLBACK_READS_REGISTERS, NULL);
	if (calls || branch.kind == X86_RETURN || branch.kind == X86_INDIRECT_JUMP)
		qemu_plugin_register_vcpu_insn_exec_cb(last, on_branch, QEMU_CALLBACK_NO_REGISTERS,
						       returns_to);
}

int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv)
{
	is_go = *find_argument(argc, argv, "go=");
	pthread_atfork(lock_goroutines, unlock_goroutines, unlock_goroutines);
	register_reader = (qemu_read_register_fn *)dlsym(RTLD_DEFAULT, "x86_cpu_gdb_read_register");
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
	return !register_reader && !qemu_reads_memory();
}
