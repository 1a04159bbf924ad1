// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * translated SCENE: does what is hard for a tracer that rewrites code, and prints what it has
 * observed. Each scene prints the same in every run.
 */
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE_SIZE 4096L
#define RW	  (PROT_READ | PROT_WRITE)
#define RX	  (PROT_READ | PROT_EXEC)
#define RWX	  (RW | PROT_EXEC)

typedef int function(void);

static sigjmp_buf escape;
static volatile int counter;

/* Functions in assembly; each label that ends in _at is where something is to fault. */
int patchable(void), straddler(void);
void divide_by_zero(void), illegal(void), breakpoint(void), jump_to(uintptr_t target);
void call_on_stack(void *stack), return_on_stack(void *stack);
extern const char divide_at[], call_at[], return_at[], jump_at[];
asm(".text\n"
    "divide_by_zero: xor %ecx, %ecx\n"
    "divide_at: div %ecx\n"
    "illegal: ud2\n"
    "breakpoint: int3\n ret\n"
    "jump_to:\n"
    "jump_at: jmp *%rdi\n"
    "call_on_stack: mov %rdi, %rsp\n"
    "call_at: call illegal\n"
    "return_on_stack: mov %rdi, %rsp\n"
    "return_at: ret\n"
    ".balign 4096\n"
    ".type patchable, @function\n"
    "patchable: mov $1, %eax\n ret\n"
    ".size patchable, . - patchable\n"
    ".org patchable + 4096 - 1\n"
    ".type straddler, @function\n"
    "straddler: mov $1, %eax\n ret\n"
    ".size straddler, . - straddler\n"
    ".balign 4096\n");

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	sigaction(signal,
		  &(struct sigaction){ .sa_sigaction = handler,
				       .sa_flags = SA_SIGINFO | SA_NODEFER | flags },
		  NULL);
}

static uint8_t *map(int protection, long pages)
{
	return mmap(NULL, pages * PAGE_SIZE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static __attribute__((noinline)) int branch(int rounds)
{
	int sum = 0;

	for (volatile int i = 0; i < rounds; i++)
		sum += i % 3 ? 1 : counter;
	return sum;
}

static struct {
	int signal, code;
	uintptr_t address, rip, rsp;
} fault;

static void note_fault(int signal, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	fault = (typeof(fault)){ signal, info->si_code, (uintptr_t)info->si_addr,
				 registers[REG_RIP], registers[REG_RSP] };
	siglongjmp(escape, 1);
}

/* Addresses are shown relative to the instruction that is to fault, and to some data. */
#define PROVOKE(statement, at, data)                                                              \
	do {                                                                                      \
		if (!sigsetjmp(escape, 1))                                                        \
			statement;                                                                \
		printf(#statement ": signal %d, code %d, rip %+ld, address %+ld\n", fault.signal, \
		       fault.code, fault.rip - (uintptr_t)(at),                                   \
		       fault.address - (uintptr_t)(data));                                        \
	} while (0)

static void faults(void)
{
	uint8_t *guard = map(PROT_NONE, 2) + PAGE_SIZE, *data = map(RW, 1);
	const uintptr_t wild = 1UL << 60;

	sigaltstack(&(stack_t){ .ss_sp = map(RW, 16), .ss_size = 16 * PAGE_SIZE }, NULL);
	/* SIGTRAP comes late: a step while sigaction(SIGABRT) blocks signals would reset it. */
	for (int signal = SIGSEGV; signal >= SIGILL; signal--)
		handle(signal, note_fault, SA_ONSTACK);
	PROVOKE(divide_by_zero(), divide_at, divide_at);
	PROVOKE(illegal(), illegal, illegal);
	PROVOKE(breakpoint(), breakpoint, 0);
	PROVOKE(jump_to(0), 0, 0);
	PROVOKE(jump_to((uintptr_t)data), data, data);
	PROVOKE(call_on_stack(guard), call_at, guard);
	printf("rsp %+ld\n", fault.rsp - (uintptr_t)guard);
	PROVOKE(return_on_stack(guard), return_at, guard);
	printf("rsp %+ld\n", fault.rsp - (uintptr_t)guard);
	if (getenv("WILD"))
		PROVOKE(jump_to(wild), jump_at, 0);
}

static void skip_instruction(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	registers[REG_RIP] += 2;
	registers[REG_R11] = 77;
}

static void nest(int signal, siginfo_t *info, void *context)
{
	stack_t stack;

	sigaltstack(NULL, &stack);
	printf("depth %d, on the other stack %d\n", counter, stack.ss_flags == SS_ONSTACK);
	if (counter++ < 2)
		raise(signal);
}

static void contexts(void)
{
	register long r11 asm("r11");

	handle(SIGILL, skip_instruction, 0);
	asm volatile("ud2" : "=r"(r11));
	printf("r11 %ld\n", r11);
	sigaltstack(&(stack_t){ .ss_sp = map(RW, 32), .ss_size = 32 * PAGE_SIZE }, NULL);
	handle(SIGUSR1, nest, SA_ONSTACK);
	raise(SIGUSR1);
}

/* @length no-ops, and then it returns that number. Only the right version fits the trace's count. */
static function *compile(uint8_t *code, int length)
{
	memcpy(memset(code, 0x90, length) + length, (uint8_t[]){ 0xb8, length, 0, 0, 0, 0xc3 }, 6);
	return (function *)code;
}

static void change_anonymous_code(void)
{
	/* movb $7, 1f + 1(%rip); 1: mov $0, %eax; ret */
	static const uint8_t changes_itself[] = { 0xc6, 5, 1, 0, 0, 0, 7, 0xb8, 0, 0, 0, 0, 0xc3 };
	uint8_t *open = map(RWX, 2), *guarded = map(RW, 1);

	for (int i = 1; i <= 3; i++) {
		printf("writable %d\n", compile(open, i)());
		printf("across pages %d\n", compile(open + PAGE_SIZE - 4, i)());
		mprotect(guarded, PAGE_SIZE, RW);
		compile(guarded, i);
		mprotect(guarded, PAGE_SIZE, RX);
		printf("protected %d\n", ((function *)guarded)());
	}
	guarded = mmap(guarded, PAGE_SIZE, RWX, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	printf("replaced %d\n", compile(guarded, 9)());
	printf("by itself %d\n",
	       ((function *)memcpy(open, changes_itself, sizeof(changes_itself)))());
}

static void change_shared_code(void)
{
	int file = memfd_create("code", 0);
	uint8_t *writable, *executable;

	(void)!ftruncate(file, PAGE_SIZE);
	writable = mmap(NULL, PAGE_SIZE, RW, MAP_SHARED, file, 0);
	executable = mmap(NULL, PAGE_SIZE, RX, MAP_SHARED, file, 0);
	for (int i = 1; i <= 2; i++) {
		compile(writable, i);
		printf("second mapping %d\n", ((function *)executable)());
	}
	/* The stepper would take the child's end for a signal with a handler. */
	sigprocmask(SIG_BLOCK, &(sigset_t){ { 1UL << (SIGCHLD - 1) } }, NULL);
	if (!fork())
		_exit(!compile(writable, 5));
	wait(NULL);
	printf("other process %d\n", ((function *)executable)());
}

static void change_own_text(void)
{
	uint8_t *text = (uint8_t *)patchable;

	printf("text %d %d\n", patchable(), straddler());
	mprotect(text + PAGE_SIZE, PAGE_SIZE, RW);
	text[PAGE_SIZE] = 2;
	mprotect(text + PAGE_SIZE, PAGE_SIZE, RX);
	printf("text %d %d\n", patchable(), straddler());
	mprotect(text, PAGE_SIZE, RWX);
	for (int i = 3; i <= 4; i++)
		printf("text %d %d\n", compile(text, i)(), straddler());
	mprotect(text, PAGE_SIZE, RX);
	printf("text %d\n", patchable());
	(void)!pwrite(open("/proc/self/mem", O_RDWR), "\xb8\x08\0\0\0\xc3", 6, (off_t)text);
	printf("through /proc %d\n", patchable());
}

static void changes(void)
{
	change_anonymous_code();
	change_shared_code();
	change_own_text();
}

static void *run_until_changed(void *code)
{
	counter = 1;
	while (((function *)code)() == 1)
		;
	return NULL;
}

static void patch_under_threads(void)
{
	uint8_t *code = map(RWX, 1);
	pthread_t threads[3];

	compile(code, 1);
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, run_until_changed, code);
	while (!counter)
		usleep(100);
	code[2] = 2;
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	puts("all have seen it");
}

static void count(int signal, siginfo_t *info, void *context)
{
	counter++;
}

static void blocked_traps(void)
{
	struct sigaction action;
	sigset_t all, found;

	handle(SIGSEGV, count, 0);
	handle(SIGTRAP, count, 0);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	/* Enough to go round the log. */
	printf("%d\n", branch(2000000) + compile(map(RWX, 1), 1)());
	sigprocmask(SIG_BLOCK, NULL, &found);
	for (int signal = SIGTRAP; signal <= SIGSEGV; signal += SIGSEGV - SIGTRAP) {
		sigaction(signal, NULL, &action);
		printf("%d %d\n", sigismember(&found, signal), action.sa_sigaction == count);
	}
}

static int pipe_ends[2];

static void feed_pipe(int signal, siginfo_t *info, void *context)
{
	(void)!write(pipe_ends[1], "x", 1);
}

static void tick(long microseconds, long again)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, again }, { 0, microseconds } }, NULL);
}

static void restarts(void)
{
	struct epoll_event event;
	char byte;

	(void)!pipe(pipe_ends);
	handle(SIGALRM, feed_pipe, SA_RESTART);
	tick(20000, 0);
	printf("restarted %zd\n", read(pipe_ends[0], &byte, 1));
	handle(SIGALRM, count, 0);
	tick(5000, 5000);
	printf("interrupted %d\n", read(pipe_ends[0], &byte, 1) < 0 && errno == EINTR);
	/* A tracer hears of signals that are ignored, which must then not end a call. */
	signal(SIGALRM, SIG_IGN);
	printf("slept %d\n", usleep(30000));
	printf("timed out %d\n", epoll_wait(epoll_create1(0), &event, 1, 30));
	tick(0, 0);
}

static void *take_signals(void *sum)
{
	while (counter < 200)
		*(int *)sum = compile(map(RWX, 1), 4)() + !branch(3000);
	return NULL;
}

static void timer_among_threads(void)
{
	pthread_t threads[3];
	int sums[3] = { 4, 4, 4 };

	handle(SIGALRM, count, SA_RESTART);
	tick(500, 500);
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, take_signals, &sums[i]);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	tick(0, 0);
	printf("%d\n", sums[0] + sums[1] + sums[2]);
}

static void job_control(void)
{
	pid_t child;
	int status;
	char byte;

	(void)!pipe(pipe_ends);
	child = fork();
	if (!child)
		_exit((int)read(pipe_ends[0], &byte, 1) + 4);
	kill(child, SIGSTOP);
	waitpid(child, &status, WUNTRACED);
	printf("stopped by %d\n", WIFSTOPPED(status) ? WSTOPSIG(status) : 0);
	(void)!write(pipe_ends[1], "x", 1);
	usleep(30000);
	printf("still stopped %d\n", !waitpid(child, &status, WNOHANG));
	kill(child, SIGCONT);
	waitpid(child, &status, 0);
	printf("exit %d\n", WEXITSTATUS(status));
}

static void children(void)
{
	uint8_t *code = map(RWX, 1);
	pid_t child;
	int status;

	printf("parent %d\n", compile(code, 1)());
	if (!fork())
		_exit(compile(code, 2)());
	wait(&status);
	printf("child %d, parent %d\n", WEXITSTATUS(status), ((function *)code)());
	if (!vfork()) {	     /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		counter = 6; /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
	wait(NULL);
	printf("shared by vfork %d\n", counter);
	child = fork();
	if (!child)
		for (;;)
			branch(10);
	usleep(20000);
	kill(child, SIGKILL);
	wait(&status);
	printf("killed by %d\n", WTERMSIG(status));
}

/* Its translations fill the cache more than once. */
static void much_code(void)
{
	const long pages = 600;
	uint8_t *code = map(RW, pages);
	long sum = 0;

	/* jrcxz to the next instruction, which is small and has a long translation */
	for (long i = 0; i < pages * PAGE_SIZE; i += 2)
		memcpy(code + i, (uint8_t[]){ 0xe3, 0 }, 2);
	compile(code + pages * PAGE_SIZE - 8, 2);
	for (int i = 0; i < 2; i++) {
		mprotect(code, pages * PAGE_SIZE, RX);
		sum += ((function *)code)();
	}
	printf("%ld\n", sum);
}

/*
 * Recurses through a stub, for more calls than a chunk of the log holds. The stub then becomes a
 * short jump forward, so that the only branch back is a call that was translated earlier.
 */
static void recursion(void)
{
	static const uint8_t caller[] = {
		0xff, 0xcf,		      /* dec %edi */
		0x74, 0x05,		      /* jz 1f */
		0xe8, 0xf7, 0xef, 0xff, 0xff, /* call stub */
		0xc3,			      /* 1: ret */
	};
	static const uint8_t stubs[][5] = {
		{ 0xff, 0xe6 },	      /* jmp *%rsi */
		{ 0xe9, 0xfb, 0x0f }, /* jmp caller */
	};
	uint8_t *pages = map(RW, 3);
	/* The tracer tests for the end of the log at jumps between aligned groups of pages. */
	uint8_t *stub = pages + (uintptr_t)pages % (2 * PAGE_SIZE), *start = stub + PAGE_SIZE;

	memcpy(start, caller, sizeof(caller));
	mprotect(start, PAGE_SIZE, RX);
	for (int i = 0; i < 2; i++) {
		mprotect(stub, PAGE_SIZE, RW);
		memcpy(stub, stubs[i], sizeof(*stubs));
		mprotect(stub, PAGE_SIZE, RX);
		((void (*)(int, void *))start)(100000, start);
		puts("returned");
	}
}

static void descriptors(void)
{
	for (int fd = 3; fd < 1024; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			printf("%d is open\n", fd);
	closefrom(3);
	printf("%d\n", open("/dev/null", O_RDONLY));
}

static void rseq(void)
{
	printf("registered %d\n", __rseq_size != 0);
}

/* From here on are the scenes that the tracer lets go. */
static void map_over_cache(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	uintptr_t start = 0;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "r-xs"))
			start = strtoul(line, NULL, 16);
	printf("%d\n", compile(mmap((void *)start, PAGE_SIZE, RWX,
				    MAP_PRIVATE | MAP_ANONYMOUS | (start ? MAP_FIXED : 0), -1, 0),
			       3)());
}

static void set_gs(void)
{
	long value = 42;

	syscall(SYS_arch_prctl, ARCH_SET_GS, &value);
	asm volatile("mov %%gs:0, %0" : "=r"(value) : : "memory");
	printf("%ld\n", value);
}

static void read_through_gs(void)
{
	long value = 43, found;

	asm volatile("mov %%gs:(%1), %0" : "=r"(found) : "r"(&value) : "memory");
	printf("%ld\n", found);
}

static void shadow_stack(void)
{
	/* ARCH_SHSTK_ENABLE, for no feature. */
	printf("%ld\n", syscall(SYS_arch_prctl, 0x5001, 0));
}

static void seccomp(void)
{
	struct sock_filter no_futex[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	printf("%d\n",
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, no_futex }));
}

static void debugger(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit((int)ptrace(PTRACE_TRACEME, 0, 0, 0));
	wait(&status);
	child = fork();
	if (!child)
		pause();
	printf("%d %ld\n", status, ptrace(PTRACE_SEIZE, child, 0, 0));
	kill(child, SIGKILL);
	wait(NULL);
}

static void undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	printf("%d\n", compile(map(RWX, 1), 2)());
}

static void address_limit(void)
{
	setrlimit(RLIMIT_AS, &(struct rlimit){ 1L << 30, 1L << 30 });
	printf("%d\n", map(RW, 1000) != MAP_FAILED);
}

static void trap_flag(void)
{
	handle(SIGTRAP, count, 0);
	asm volatile("lea -128(%rsp), %rsp; pushf; pushf; orl $0x100, (%rsp); popf; nop; nop; popf;"
		     "lea 128(%rsp), %rsp");
	printf("%d\n", counter);
}

/* As Java does, to tell an 80386. */
static void alignment_flag(void)
{
	long changed;

	asm volatile("lea -128(%%rsp), %%rsp; pushf; pop %%rcx; mov %%rcx, %0; xor $0x40000, %0;"
		     "push %0; popf; pushf; pop %0; xor %%rcx, %0; jnz 1f; nop;"
		     "1: push %%rcx; popf; lea 128(%%rsp), %%rsp"
		     : "=&r"(changed)
		     :
		     : "rcx");
	printf("%lx\n", changed);
}

/* Each of these may well fault, depending on the processor and the kernel. */
#define RARE(name, instructions)                                                   \
	static void name(void)                                                     \
	{                                                                          \
		handle(SIGILL, note_fault, 0);                                     \
		handle(SIGSEGV, note_fault, 0);                                    \
		if (!sigsetjmp(escape, 1))                                         \
			asm volatile(instructions                                  \
				     :                                             \
				     :                                             \
				     : "rax", "r8", "r9", "r10", "r11", "memory"); \
		printf("signal %d\n", fault.signal);                               \
	}

RARE(transaction, "xbegin 1f; xend; 1:")
RARE(int80, "mov $20, %%eax; int $0x80")
RARE(far_return, "lea -128(%%rsp), %%rsp; push $0x33; lea 1f(%%rip), %%rax; push %%rax; lretq;"
		 "1: lea 128(%%rsp), %%rsp")
RARE(unknown, ".byte 0x0f, 0x04")

int main(int argc, char **argv)
{
#define SCENE(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		SCENE(faults),
		SCENE(contexts),
		SCENE(changes),
		SCENE(patch_under_threads),
		SCENE(blocked_traps),
		SCENE(restarts),
		SCENE(timer_among_threads),
		SCENE(job_control),
		SCENE(children),
		SCENE(much_code),
		SCENE(recursion),
		SCENE(descriptors),
		SCENE(rseq),
		SCENE(map_over_cache),
		SCENE(set_gs),
		SCENE(read_through_gs),
		SCENE(shadow_stack),
		SCENE(seccomp),
		SCENE(debugger),
		SCENE(undumpable),
		SCENE(address_limit),
		SCENE(trap_flag),
		SCENE(transaction),
		SCENE(int80),
		SCENE(far_return),
		SCENE(unknown),
		SCENE(alignment_flag),
	};

	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			return EXIT_SUCCESS;
		}
	}
	return EXIT_FAILURE;
}
