// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a recorder finds out about a process that is already running, tried on this very one. */
#include <pthread.h>
#include <sys/mman.h>

#include "harness.h"

#include "record/host/proc.h"
#include "record/perf/target.h"

#define NR_PAGES 600

static struct sideband_event find_mapping(const void *address)
{
	PROC_MAPS(maps, fopen("/proc/self/maps", "re"));
	struct task_event found;

	if (!proc_maps_find(&maps, (u64)address, &found))
		abort();
	found.sideband.pid = found.sideband.tid = getpid();
	return found.sideband;
}

TEST(patched_code_is_found_after_it_was_protected_again)
{
	const size_t size = NR_PAGES * getpagesize();
	char path[] = "/tmp/spt-patched-XXXXXX";
	int fd = mkstemp(path);
	struct sideband_event mapping;
	u8 *code;

	ASSERT_EQ(0, ftruncate(fd, size));
	code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	mapping = find_mapping(code);
	mapping.path = path;
	EXPECT_EQ(1, mapping.writable);
	EXPECT_EQ(0, code[0]);
	EXPECT_FALSE(code_is_patched(&mapping));
#ifndef __riscv
	code[5] = 0xcc;
	EXPECT_FALSE(code_is_patched(&mapping));
#endif
	code[size - 1] = 0x75;
	ASSERT_EQ(0, mprotect(code, size, PROT_READ));
	EXPECT_EQ(0, find_mapping(code).writable);
	EXPECT_TRUE(code_is_patched(&mapping));
	unlink(path);
}

static void *wait_for_lock(void *lock)
{
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
	return NULL;
}

TEST(a_thread_that_begins_while_perf_attaches_gets_a_warning)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int messages = memfd_create("messages", 0);
	struct perf_target target;
	char text[256] = "";
	pthread_t thread;

	ASSERT_EQ(0, perf_target_init(&target, getpid(), NULL));
	dup2(messages, STDERR_FILENO);
	perf_target_warn_of_new_threads(&target, getpid());
	EXPECT_EQ(0, pread(messages, text, sizeof(text) - 1, 0));

	pthread_mutex_lock(&lock);
	ASSERT_EQ(0, pthread_create(&thread, NULL, wait_for_lock, &lock));
	perf_target_warn_of_new_threads(&target, getpid());
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
	EXPECT_LT(0, pread(messages, text, sizeof(text) - 1, 0));
	EXPECT_NE(NULL, strstr(text, "began 1 thread while spt was attaching"));
	perf_target_free(&target);
}

TEST_HARNESS_MAIN
