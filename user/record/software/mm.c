// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "record/software/futex.h"
#include "record/software/runtime.h"
#include "record/software/tracee.h"

/* Linux puts position-independent programs in this range, and nothing below them. */
#define LOWEST_PROGRAM	0x555500000000ULL
#define HIGHEST_PROGRAM 0x700000000000ULL
#define PROGRAM_GAP	(64 * MIB)
#define MAX_RANDOM_GAP	(256 * GIB)
#define PLACING_TRIES	8

/* A thread that has not stopped after so many naps is looked for in /proc. */
#define STOP_NAP_US  200
#define PATIENT_NAPS 50

struct mm *mm_create(struct tracer *tracer, pid_t pid, u64 time)
{
	__autofree char *memory = xasprintf("/proc/%d/mem", pid);
	__autofree char *maps = xasprintf("/proc/%d/maps", pid);
	struct mm *mm = xcalloc(1, sizeof(*mm));

	/* Both stay readable if the process later forbids that to others. */
	*mm = (struct mm){
		.tracer = tracer,
		.pid = pid,
		.memory = open(memory, O_RDWR | O_CLOEXEC),
		.maps = fopen(maps, "re"),
		.epoch = time + 1,
	};
	return mm;
}

void mm_add_tracee(struct mm *mm, struct tracee *tracee)
{
	tracee->mm = mm;
	*vec_push(&mm->tracees) = tracee;
}

static void mm_free(struct mm *mm)
{
	if (mm->segment) {
		cache_free(&mm->cache);
		log_segment_put(mm->segment);
	}
	if (mm->history)
		writer_end_history(mm->tracer->writer, mm->history);
	mm_forget_mappings(mm);
	vec_free(&mm->mappings);
	vec_for_each(range, &mm->ranges)
		free(*range);
	vec_free(&mm->ranges);
	vec_free(&mm->tracees);
	close_indirect(&mm->memory);
	fclose_indirect(&mm->maps);
	free(mm);
}

void mm_remove_tracee(struct tracee *tracee)
{
	struct mm *mm = tracee->mm;

	if (!mm)
		return;
	tracee->mm = NULL;
	vec_for_each(other, &mm->tracees)
		if (*other == tracee)
			*other = mm->tracees.items[--mm->tracees.count];
	if (!mm->tracees.count)
		mm_free(mm);
}

bool mm_read(const struct mm *mm, u64 address, void *bytes, size_t size)
{
	return pread(mm->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static u64 find_program(pid_t tid)
{
	__autofree char *path = xasprintf("/proc/%d/auxv", tid);
	__autofclose FILE *file = fopen(path, "re");
	Elf64_auxv_t entry;

	while (file && fread(&entry, sizeof(entry), 1, file) == 1)
		if (entry.a_type == AT_PHDR)
			return entry.a_un.a_val;
	return 0;
}

/*
 * Put the cache below the program. From there a 32-bit displacement reaches the program's data, and
 * the addresses that the kernel picks for other mappings do not change.
 */
static u64 choose_base(pid_t tid, bool is_first_try)
{
	u64 end = find_program(tid), random = 0;

	if (!is_first_try || end < LOWEST_PROGRAM || end > HIGHEST_PROGRAM) {
		(void)!getrandom(&random, sizeof(random), 0);
		end = LOWEST_PROGRAM - random % MAX_RANDOM_GAP;
	}
	return (end - PROGRAM_GAP - SEGMENT_SIZE) & -(u64)LOG_SIZE;
}

static bool shares_namespace(pid_t tid)
{
	__autofree char *path = xasprintf("/proc/%d/ns/ipc", tid);
	struct stat own, its;

	return stat("/proc/self/ns/ipc", &own) || (!stat(path, &its) && is_same_inode(&own, &its));
}

static const char *find_obstacle(struct mm *mm, const struct tracee *tracee)
{
	struct rlimit limit;

	if (tracee->regs.cs != USER_CS)
		return "is a 32-bit program";
	if (mm->memory < 0 || !mm->maps)
		return "does not let its memory be read";
	if (!shares_namespace(tracee->tid))
		return "is in another IPC namespace";
	if (!prlimit(tracee->tid, RLIMIT_AS, NULL, &limit) && limit.rlim_cur != RLIM_INFINITY)
		return "has a limit on its address space";
	return NULL;
}

static bool attach_segment(struct mm *mm, struct injection *injection, int id)
{
	/* A child of fork() has inherited its parent's cache. */
	if (mm->base)
		return inject_call(injection, SYS_shmat, id, mm->base, SHM_REMAP) == (long)mm->base;
	for (int i = 0; i < PLACING_TRIES && !mm->base; i++) {
		u64 base = choose_base(injection->tracee->tid, !i);

		if (inject_call(injection, SYS_shmat, id, base, 0) == (long)base)
			mm->base = base;
	}
	return mm->base;
}

static bool attach(struct mm *mm, struct tracee *tracee, const struct log_segment *segment)
{
	const struct shared_memory *bell = &mm->tracer->bell_memory;
	uid_t user = tracee_status(tracee, "Uid:", 1, 10);
	struct injection injection;
	bool is_attached;

	shared_memory_grant(&segment->memory, user);
	shared_memory_grant(bell, user);
	inject_begin(&injection, tracee);
	is_attached = attach_segment(mm, &injection, segment->memory.id) &&
		      inject_call(&injection, SYS_shmat, bell->id, mm->base + BELL_OFFSET,
				  SHM_REMAP) > 0 &&
		      !inject_call(&injection, SYS_mprotect, mm->base + CODE_OFFSET, CODE_SIZE,
				   PROT_READ | PROT_EXEC) &&
		      !inject_call(&injection, SYS_madvise, mm->base, SEGMENT_SIZE, MADV_DONTDUMP);
	inject_end(&injection);
	shared_memory_grant(&segment->memory, geteuid());
	shared_memory_grant(bell, geteuid());
	return is_attached;
}

const char *mm_map(struct mm *mm, struct tracee *tracee)
{
	const char *obstacle = find_obstacle(mm, tracee);
	struct log_segment *segment;

	if (obstacle)
		return obstacle;
	segment = log_segment_create();
	if (!segment)
		return "would need more shared memory than 'ipcs -l' allows";
	if (!attach(mm, tracee, segment)) {
		log_segment_put(segment);
		return "cannot map the translated code";
	}
	mm->segment = segment;
	cache_init(&mm->cache, segment->memory.start + CODE_OFFSET, mm->base + CODE_OFFSET);
	syscall_write_policies(mm);
	return NULL;
}

void mm_unmap(struct mm *mm, struct tracee *tracee)
{
	struct injection injection;

	if (!mm->base || tracee->regs.cs != USER_CS)
		return;
	inject_begin(&injection, tracee);
	if (!inject_call(&injection, SYS_munmap, mm->base, SEGMENT_SIZE, 0))
		mm->base = 0;
	inject_end(&injection);
}

/*
 * A thread that waits, or is in a system call, need not be stopped: it is redirected to ask for
 * code when it continues. If it has just continued, it has a new target or is no longer "outside".
 */
static bool divert(struct tracee *tracee)
{
	u64 ask_again = tracee->mm->cache.address + runtime_offset(runtime_ask_again);
	struct slot *slot = tracee->slot;

	if (!slot->outside)
		return false;
	slot->after_syscall = ask_again;
	slot->target = ask_again;
	return slot->outside && slot->target == ask_again;
}

/* Does not consume the stop, so the tracer's loop still gets it from waitpid(). */
static void wait_for_stop(struct tracee *tracee)
{
	_Atomic u32 *sleeps = &tracee->tracer->bell->tracer_sleeps;

	for (unsigned int naps = 0;; naps++) {
		*sleeps = true;
		if (!tracee_fetch(tracee) || divert(tracee))
			break;
		if (naps > PATIENT_NAPS &&
		    !strchr("RSDtT", (int)tracee_status(tracee, "State:", 0, 0) ?: 'X'))
			break;
		futex_nap(sleeps, STOP_NAP_US);
	}
	*sleeps = false;
}

void mm_stop(struct mm *mm)
{
	VEC(struct tracee *) running = {};

	vec_for_each(tracee, &mm->tracees) {
		if (!(*tracee)->is_in_cache || divert(*tracee))
			continue;
		tracee_ptrace(*tracee, PTRACE_INTERRUPT, 0);
		*vec_push(&running) = *tracee;
	}
	vec_for_each(tracee, &running)
		wait_for_stop(*tracee);
	vec_free(&running);
	vec_for_each(tracee, &mm->tracees)
		mm->epoch = max(mm->epoch, tracee_time(*tracee));
	mm->epoch += EPOCH_GAP;
}

void mm_leave(struct mm *mm, const char *reason)
{
	if (mm->is_leaving)
		return;
	mm->is_leaving = true;
	if (reason)
		writer_warn(mm->tracer->writer,
			    "%s %s, so from there on it and its new children ran untraced",
			    mm->tracees.items[0]->comm, reason);
	mm_verify_pages(mm);
	vec_for_each(tracee, &mm->tracees)
		if (!(*tracee)->is_parked)
			tracee_ptrace(*tracee, PTRACE_INTERRUPT, 0);
}
