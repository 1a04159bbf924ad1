// SPDX-License-Identifier: GPL-2.0 OR MIT
/* /dev/simple-pt as a program sees it. Needs a guest with two CPUs and the module loaded. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "simple-pt.h"

#define KNOBS	  "/sys/module/simple_pt/parameters/"
#define PERF_PT	  "/sys/bus/event_source/devices/intel_pt/"
#define PAGE	  4096UL
#define RING_SIZE (64 * PAGE)

#define EXPECT_ERROR(call, error)            \
	do {                                 \
		long outcome = (long)(call); \
		int cause = errno;           \
		EXPECT_EQ(outcome, -1);      \
		EXPECT_EQ(cause, error);     \
	} while (0)

static const char psb[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";

static int write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	ssize_t written = write(fd, text, strlen(text));

	close(fd);
	return written < 0 ? -1 : 0;
}

static unsigned long long read_number(const char *path, int base)
{
	int fd = open(path, O_RDONLY);
	char text[32] = "";
	ssize_t size = read(fd, text, sizeof(text) - 1);

	close(fd);
	return size > 0 ? strtoull(text, NULL, base) : -1ULL;
}

static int move_to_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	return sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void nothing(void)
{
}

/* Each indirect call leaves a packet of its own. */
static void make_calls(unsigned long count)
{
	static void (*volatile function)(void) = nothing;

	while (count--)
		function();
}

static struct simple_pt_status status_of(int fd, int cpu)
{
	struct simple_pt_status status = { .size = sizeof(status), .cpu = cpu };

	if (ioctl(fd, SIMPLE_PT_GET_STATUS, &status))
		abort();
	return status;
}

static bool refusal_says(int fd, const char *words)
{
	struct simple_pt_refusal refusal = { .size = sizeof(refusal) };

	return !ioctl(fd, SIMPLE_PT_GET_REFUSAL, &refusal) && strstr(refusal.reason, words);
}

static struct simple_pt_status trace_calls(int fd, const struct simple_pt_config *config,
					   unsigned long count)
{
	if (ioctl(fd, SIMPLE_PT_CONFIGURE, config) || ioctl(fd, SIMPLE_PT_START, 0))
		abort();
	make_calls(count);
	if (ioctl(fd, SIMPLE_PT_STOP, 0))
		abort();
	return status_of(fd, 0);
}

static const char *map_ring(int fd, const struct simple_pt_status *status)
{
	return mmap(NULL, status->buffer_size, PROT_READ, MAP_SHARED, fd,
		    (off_t)status->mmap_offset);
}

static bool all_zero(const char *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

/* NOLINTBEGIN(bugprone-suspicious-semicolon): the harness's macros end in an empty loop */
FIXTURE(device)
{
	int fd;
	int other;
	struct simple_pt_config config;
};

FIXTURE_SETUP(device)
{
	self->fd = open(SIMPLE_PT_DEVICE, O_RDONLY);
	self->other = open(SIMPLE_PT_DEVICE, O_RDONLY);
	ASSERT_GE(self->other, 0);
	ASSERT_EQ(move_to_cpu(0), 0);
	self->config = (struct simple_pt_config){
		.size = sizeof(self->config),
		.flags = SIMPLE_PT_USER,
		.buffer_size = RING_SIZE,
		.pid = getpid(),
	};
}

FIXTURE_TEARDOWN(device)
{
	close(self->fd);
	close(self->other);
	write_text(KNOBS "start", "0");
}

TEST_F(device, capabilities_agree_with_perf)
{
	struct simple_pt_caps caps = { .size = sizeof(caps), .cpu = 1 };

	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_GET_CAPS, &caps), 0);
	EXPECT_EQ(caps.protocol, SIMPLE_PT_PROTOCOL_INTEL_PT);
	EXPECT_EQ(caps.mtc_freqs, read_number(PERF_PT "caps/mtc_periods", 16));
	EXPECT_EQ(caps.psb_freqs, read_number(PERF_PT "caps/psb_periods", 16));
	EXPECT_EQ(caps.cyc_thresholds, read_number(PERF_PT "caps/cycle_thresholds", 16));
	EXPECT_EQ(caps.address_ranges, read_number(PERF_PT "caps/num_address_ranges", 16));
	EXPECT_EQ(caps.nominal_ratio, read_number(PERF_PT "max_nonturbo_ratio", 10));
	EXPECT_EQ(caps.tsc_ratio_numerator, read_number(PERF_PT "tsc_art_ratio", 10));
	EXPECT_EQ(!!(caps.features & SIMPLE_PT_HAS_MTC), read_number(PERF_PT "caps/mtc", 16));
	EXPECT_EQ(!!(caps.features & SIMPLE_PT_HAS_PTWRITE),
		  read_number(PERF_PT "caps/ptwrite", 16));

	caps.cpu = 1ULL << 32;
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_GET_CAPS, &caps), ENODEV);
}

TEST_F(device, structures_can_grow)
{
	struct {
		struct simple_pt_config known;
		__u64 future;
	} config = { self->config, 1 };

	config.known.size = sizeof(config);
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &config), E2BIG);
	config.future = 0;
	EXPECT_EQ(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &config), 0);

	memset(&config, 0xff, sizeof(config));
	config.known.size = sizeof(config);
	ASSERT_EQ(ioctl(self->other, SIMPLE_PT_GET_CONFIG, &config), 0);
	EXPECT_EQ(memcmp(&config.known, &self->config, sizeof(self->config)), 0);
	EXPECT_EQ(config.future, 0);

	config.known.size = sizeof(__u64);
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &config), EINVAL);
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_CONFIGURE, NULL), EFAULT);
	EXPECT_ERROR(ioctl(self->fd, _IO(SIMPLE_PT_IOC_TYPE, 200), 0), ENOTTY);
}

TEST_F(device, refusals_give_a_reason_and_change_nothing)
{
	const size_t size = sizeof(self->config);
	const struct {
		struct simple_pt_config config;
		int error;
		const char *reason;
	} cases[] = {
		{ { size, SIMPLE_PT_USER | 1ULL << 63, PAGE }, EINVAL, "0x8000000000000000" },
		{ { size, SIMPLE_PT_TIMESTAMPS, PAGE }, EINVAL, "neither user space nor" },
		{ { size, SIMPLE_PT_USER, 0 }, EINVAL, "buffer_size is 0" },
		{ { size, SIMPLE_PT_USER, -1ULL }, EINVAL, "limit" },
		{ { size, SIMPLE_PT_USER, 2040ULL << 20 }, ENOMEM, "half of memory" },
		{ { size, SIMPLE_PT_USER, PAGE, 1ULL << 32 | 1 }, ESRCH, "no process" },
		{ { size, SIMPLE_PT_USER | SIMPLE_PT_FROM_EXEC, PAGE }, EINVAL, "needs a pid" },
		{ { size, SIMPLE_PT_USER, PAGE, 0, 2 }, EINVAL, "mtc_freq 2" },
		{ { size, SIMPLE_PT_USER, PAGE, .tid = 1 }, EINVAL, "a tid needs" },
		{ { size, SIMPLE_PT_USER, PAGE, getpid(), .tid = 1 }, ESRCH, "has no thread 1" },
		{ { size, SIMPLE_PT_USER, PAGE, .cgroup = 1ULL << 30 }, ENOENT, "no cgroup" },
		{ { size, SIMPLE_PT_USER, PAGE, 1, .cgroup = 1 },
		  EINVAL,
		  "does not go with a pid" },
		{ { size, SIMPLE_PT_USER, PAGE, .event_instance = "other" }, EINVAL, "with spt-" },
	};
	struct simple_pt_config kept = { .size = sizeof(kept) };

	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &self->config), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &cases[i].config),
			     cases[i].error);
		EXPECT_TRUE(refusal_says(self->fd, cases[i].reason))
		TH_LOG("%s", cases[i].reason);
	}
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_GET_CONFIG, &kept), 0);
	EXPECT_EQ(memcmp(&kept, &self->config, sizeof(kept)), 0);
}

TEST_F(device, global_ids_are_those_of_the_first_namespace)
{
	EXPECT_EQ(ioctl(self->fd, SIMPLE_PT_GET_GLOBAL_ID, (unsigned long)getpid()), getpid());
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_GET_GLOBAL_ID, 1UL << 30), ESRCH);
	EXPECT_EQ(ioctl(self->fd, SIMPLE_PT_GET_LOCAL_ID, (unsigned long)getpid()), getpid());
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_GET_LOCAL_ID, 1UL << 30), EINVAL);
}

TEST_F(device, a_descriptor_owns_the_trace_until_it_is_closed)
{
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_START, 0), EINVAL);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &self->config), 0);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_START, 0), 0);

	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &self->config), EBUSY);
	EXPECT_ERROR(ioctl(self->other, SIMPLE_PT_CONFIGURE, &self->config), EBUSY);
	EXPECT_TRUE(refusal_says(self->other, "another descriptor"));
	EXPECT_ERROR(ioctl(self->other, SIMPLE_PT_STOP, 0), EBUSY);
	EXPECT_ERROR(write_text(KNOBS "start", "0"), EBUSY);
	EXPECT_ERROR(write_text(KNOBS "user", "0"), EBUSY);
	EXPECT_EQ(read_number(KNOBS "user", 10), 1);

	close(open(SIMPLE_PT_DEVICE, O_RDONLY));
	EXPECT_EQ(status_of(self->other, 0).flags, SIMPLE_PT_STATUS_RUNNING);
	close(self->fd);
	EXPECT_FALSE(status_of(self->other, 0).flags & SIMPLE_PT_STATUS_RUNNING);
	EXPECT_EQ(ioctl(self->other, SIMPLE_PT_CONFIGURE, &self->config), 0);
}

TEST_F(device, the_knobs_own_the_trace_while_started_and_keep_their_rings)
{
	struct simple_pt_status before;
	unsigned int offset;

	ASSERT_EQ(write_text(KNOBS "start", "1"), 0);
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &self->config), EBUSY);
	EXPECT_TRUE(refusal_says(self->fd, "knobs"));
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_GET_OFFSET, &offset), EIO);
	EXPECT_ERROR(write_text(KNOBS "pt_num_buffers", "2"), EBUSY);
	ASSERT_EQ(write_text(KNOBS "start", "0"), 0);

	before = status_of(self->fd, 0);
	EXPECT_GT(before.written, 0);
	trace_calls(self->fd, &self->config, 10);
	close(self->fd);
	EXPECT_EQ(status_of(self->other, 0).written, before.written);
}

/* The bits are the manual's: TraceEn 0, OS 2, User 3, ToPA 8, TSCEn 10, DisRETC 11, BranchEn 13. */
TEST_F(device, knobs_take_effect_while_tracing)
{
	const struct {
		const char *knob, *value, *original;
		__u64 control;
	} cases[] = {
		{ KNOBS "kernel", "0", "1", 0x2509 },
		{ KNOBS "user", "0", "1", 0x2505 },
		{ KNOBS "tsc", "0", "1", 0x210d },
		{ KNOBS "dis_retc", "1", "0", 0x2d0d },
	};

	ASSERT_EQ(write_text(KNOBS "start", "1"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(write_text(cases[i].knob, cases[i].value), 0);
		EXPECT_EQ(status_of(self->fd, 1).control, cases[i].control);
		EXPECT_EQ(write_text(cases[i].knob, cases[i].original), 0);
	}
	EXPECT_ERROR(write_text(KNOBS "start", "no"), EINVAL);
	EXPECT_ERROR(write_text(KNOBS "pt_buffer_order", "64"), EINVAL);
	EXPECT_EQ(read_number(KNOBS "pt_buffer_order", 10), 9);
	EXPECT_TRUE(status_of(self->fd, 0).flags & SIMPLE_PT_STATUS_RUNNING);
}

TEST_F(device, laps_are_counted)
{
	const unsigned long calls_per_lap = RING_SIZE / 3;
	struct simple_pt_status status, roomy;
	const char *ring;

	status = trace_calls(self->fd, &self->config, calls_per_lap / 2);
	ring = map_ring(self->fd, &status);
	EXPECT_EQ(status.flags, 0);
	EXPECT_EQ(status.lost, 0);
	EXPECT_EQ(status.offset, status.written);
	EXPECT_NE(memmem(ring, 64, psb, strlen(psb)), NULL);
	EXPECT_TRUE(all_zero(ring + status.offset, RING_SIZE - status.offset));

	status = trace_calls(self->fd, &self->config, calls_per_lap * 5 / 4);
	self->config.buffer_size = 4 * RING_SIZE;
	roomy = trace_calls(self->fd, &self->config, calls_per_lap * 5 / 4);
	EXPECT_EQ(roomy.flags, 0);
	EXPECT_EQ(status.flags, SIMPLE_PT_STATUS_WRAPPED);
	EXPECT_EQ(status.lost, status.written - RING_SIZE);
	EXPECT_LT(llabs((long long)(status.written - roomy.written)), RING_SIZE / 8);

	self->config.buffer_size = PAGE;
	status = trace_calls(self->fd, &self->config, calls_per_lap);
	EXPECT_EQ(status.flags, SIMPLE_PT_STATUS_WRAPPED);
	EXPECT_GT(status.written, RING_SIZE - PAGE);
}

/* spt starts a trace while it is paused. The task may run then, and again before spt first reads. */
TEST_F(device, a_pause_is_a_gap_only_after_the_first_byte)
{
	struct simple_pt_read piece = { .size = sizeof(piece), .flags = SIMPLE_PT_READ_FLUSH };

	self->config.flags |= SIMPLE_PT_STREAM;
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &self->config), 0);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_PAUSE, 0), 0);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_START, 0), 0);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_RESUME, 0), 0);
	make_calls(1000);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_READ, &piece), 0);
	EXPECT_EQ(piece.loss, 0);
	EXPECT_GE(piece.end, 1000);

	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_PAUSE, 0), 0);
	piece.position = status_of(self->fd, 0).written;
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_READ, &piece), 0);
	EXPECT_TRUE(piece.loss & SIMPLE_PT_LOSS_PAUSED);
}

TEST_F(device, a_start_empties_every_region_unless_appending)
{
	struct simple_pt_status first, status;
	const char *ring;

	self->config.buffer_size = 3 * PAGE;
	trace_calls(self->fd, &self->config, 10000);
	first = trace_calls(self->fd, &self->config, 10);
	ring = map_ring(self->fd, &first);
	ASSERT_EQ(first.flags, 0);
	EXPECT_TRUE(all_zero(ring + first.offset, first.buffer_size - first.offset));

	self->config.flags |= SIMPLE_PT_APPEND;
	status = trace_calls(self->fd, &self->config, 10);
	EXPECT_GT(status.written, first.written);
	EXPECT_NE(memmem(ring + first.offset, 64, psb, strlen(psb)), NULL);
}

TEST_F(device, mappings_are_never_writable_and_hold_the_module)
{
	struct simple_pt_status status = trace_calls(self->fd, &self->config, 10);
	int writable = open(SIMPLE_PT_DEVICE, O_RDWR);
	char *ring = mmap(NULL, RING_SIZE, PROT_READ, MAP_PRIVATE, writable, 0);

	ASSERT_NE(ring, MAP_FAILED);
	EXPECT_ERROR(mprotect(ring, PAGE, PROT_READ | PROT_WRITE), EACCES);
	EXPECT_ERROR(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, writable, 0), EPERM);
	EXPECT_ERROR(mmap(NULL, RING_SIZE + PAGE, PROT_READ, MAP_SHARED, writable, 0), EINVAL);
	EXPECT_ERROR(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, writable, PAGE), EINVAL);
	EXPECT_ERROR(mremap(ring, RING_SIZE, 2 * RING_SIZE, MREMAP_MAYMOVE), EFAULT);
	EXPECT_ERROR(ioctl(writable, SIMPLE_PT_SET_CPU, 2), EINVAL);

	close(writable);
	close(self->fd);
	close(self->other);
	EXPECT_ERROR(syscall(SYS_delete_module, "simple_pt", O_NONBLOCK), EWOULDBLOCK);
	EXPECT_NE(memmem(ring, status.offset, psb, strlen(psb)), NULL);
}

TEST_F(device, root_without_capabilities_is_refused)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
	EXPECT_ERROR(open(SIMPLE_PT_DEVICE, O_RDONLY), EPERM);
	EXPECT_ERROR(write_text(KNOBS "start", "1"), EPERM);
}

TEST_F(device, a_cpu_may_come_and_go_while_tracing)
{
	const char *online = "/sys/devices/system/cpu/cpu1/online";
	struct simple_pt_status status = { .size = sizeof(status), .cpu = 1 };

	ASSERT_EQ(write_text(online, "0"), 0);
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_SET_CPU, 1), EINVAL);
	EXPECT_EQ(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &self->config), 0);
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_GET_STATUS, &status), ENODEV);
	EXPECT_EQ(ioctl(self->fd, SIMPLE_PT_START, 0), 0);

	ASSERT_EQ(write_text(online, "1"), 0);
	EXPECT_EQ(move_to_cpu(1), 0);
	make_calls(1000);
	EXPECT_EQ(write_text(online, "0"), 0);

	status = status_of(self->fd, 1);
	EXPECT_GT(status.written, 1000);
	EXPECT_NE(memmem(map_ring(self->fd, &status), 64, psb, strlen(psb)), NULL);
	EXPECT_EQ(write_text(online, "1"), 0);
}

/* Traces this thread through perf. Returns the descriptor, with the event enabled. */
static int start_perf(struct perf_event_mmap_page **header, const char **aux)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = read_number(PERF_PT "type", 10),
		.disabled = 1,
		.exclude_kernel = 1,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);

	*header = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (*header == MAP_FAILED)
		return -1;
	(*header)->aux_offset = 2 * PAGE;
	(*header)->aux_size = RING_SIZE;
	*aux = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 2 * PAGE);
	return *aux == MAP_FAILED || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? -1 : fd;
}

TEST_F(device, perf_and_the_module_take_turns)
{
	struct perf_event_mmap_page *header;
	const char *aux;
	int perf = start_perf(&header, &aux);
	__u64 head, written;

	ASSERT_GE(perf, 0);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &self->config), 0);
	EXPECT_ERROR(ioctl(self->fd, SIMPLE_PT_START, 0), EBUSY);
	EXPECT_TRUE(refusal_says(self->fd, "CPU 0 is tracing for someone else"));
	ASSERT_EQ(ioctl(perf, PERF_EVENT_IOC_DISABLE, 0), 0);
	head = header->aux_head;

	written = trace_calls(self->fd, &self->config, 1000).written;
	EXPECT_GT(written, 1000);

	/* perf does not write its output address again, so it must have been put back. */
	ASSERT_EQ(ioctl(perf, PERF_EVENT_IOC_ENABLE, 0), 0);
	make_calls(1000);
	ASSERT_EQ(ioctl(perf, PERF_EVENT_IOC_DISABLE, 0), 0);
	ASSERT_GT(header->aux_head, head + 1000);
	EXPECT_FALSE(all_zero(aux + head, 1000));
}

TEST_F(device, force_takes_the_hardware_from_perf_without_confusing_it)
{
	struct perf_event_mmap_page *header;
	const char *aux;
	int perf = start_perf(&header, &aux);

	ASSERT_GE(perf, 0);
	self->config.flags |= SIMPLE_PT_FORCE;
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_CONFIGURE, &self->config), 0);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_START, 0), 0);
	ASSERT_EQ(ioctl(perf, PERF_EVENT_IOC_DISABLE, 0), 0);
	make_calls(1000);
	ASSERT_EQ(ioctl(self->fd, SIMPLE_PT_STOP, 0), 0);
	EXPECT_GT(status_of(self->fd, 0).written, 3000);
	EXPECT_LT(header->aux_head, RING_SIZE);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
