// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Random requests to /dev/simple-pt, from two threads that share a descriptor. */
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>

#include "stress.h"

#define MAX_CPUS 16

/* One thread's use of the descriptor. */
struct client {
	int fd;
	__u64 positions[MAX_CPUS];
	const volatile char *mapping;
	size_t mapping_size;
};

static int program;

/* In a static program, offsets in the file are offsets from its header in memory. */
__u64 landmark_offset(void)
{
	extern const char __ehdr_start[];

	return (const char *)landmark - __ehdr_start;
}

static void pick_range(struct simple_pt_range *range)
{
	range->action = one_in(3) ? SIMPLE_PT_RANGE_STOP : SIMPLE_PT_RANGE_FILTER;
	if (one_in(2)) {
		range->flags = SIMPLE_PT_RANGE_IN_FILE;
		range->fd = program;
		range->first = landmark_offset();
	} else {
		range->first = one_in(2) ? (__u64)landmark : 0xffffffff81000000 + below(1 << 23);
	}
	range->last = range->first + below(1 << 16);
}

static void pick_trigger(struct simple_pt_trigger *trigger)
{
	static const char *const tracepoints[] = {
		"sched_switch", "sched_wakeup",	  "sched_process_exit", "sys_enter",
		"kmalloc",	"write_msr",	  "read_msr",		"lock_acquire",
		"nmi_handler",	"irq_work_entry", "cpu_idle",		"spt_switch",
	};

	trigger->event = SIMPLE_PT_ON_KERNEL_FUNCTION + below(4);
	trigger->action = one_in(4) ? below(3) : SIMPLE_PT_DO_FREEZE;
	trigger->flags = one_in(3) ? SIMPLE_PT_TRIGGER_ANY_TASK : 0;
	switch (trigger->event) {
	case SIMPLE_PT_ON_KERNEL_FUNCTION:
		snprintf(trigger->name, sizeof(trigger->name), "%s", pick_kernel_function());
		trigger->slower_than_ns = one_in(2) ? below(1000000) : 0;
		break;
	case SIMPLE_PT_ON_USER_FUNCTION:
		trigger->fd = program;
		trigger->offset = landmark_offset();
		trigger->slower_than_ns = one_in(2) ? below(1000000) : 0;
		break;
	case SIMPLE_PT_ON_TRACEPOINT:
		snprintf(trigger->name, sizeof(trigger->name), "%s", PICK(tracepoints));
		break;
	}
}

static void pick_tasks(struct simple_pt_config *config)
{
	struct stat cgroup;

	if (one_in(2)) {
		config->pid = one_in(4) ? getpid() : shared->worker;
		config->flags |= one_in(8) ? SIMPLE_PT_FROM_EXEC : 0;
		config->flags |= one_in(4) ? SIMPLE_PT_NO_CHILDREN : 0;
		config->tid = one_in(4) ? config->pid : 0;
	} else if (one_in(3) && !stat(CGROUP, &cgroup)) {
		config->cgroup = cgroup.st_ino;
	} else if (one_in(3)) {
		config->flags |= SIMPLE_PT_BY_COMM;
		snprintf(config->comm, sizeof(config->comm), "worker");
	}
	if (one_in(4))
		snprintf(config->event_instance, sizeof(config->event_instance), "spt-%s",
			 one_in(8) ? "missing" : "stress");
	if (one_in(4))
		config->cpus[0] = below(1UL << shared->nr_cpus);
}

/* Most configurations are valid; some have a flag too many, or a bit flipped in their numbers. */
static void configure(struct client *client)
{
	struct simple_pt_config config = {
		.size = sizeof(config),
		.flags = SIMPLE_PT_USER | below(16) | (one_in(2) ? SIMPLE_PT_STREAM : 0),
		.buffer_size = one_in(4) ? 1 + below(1 << 20) : PAGE << (3 + below(3)),
		.mtc_freq = one_in(4) ? 7 + 3 * below(2) : 0,
		.cyc_thresh = one_in(6) ? below(6) : 0,
		.psb_freq = one_in(6) ? below(6) : 0,
	};

	pick_tasks(&config);
	for (int i = 0; i < SIMPLE_PT_MAX_RANGES && one_in(4); i++)
		pick_range(&config.ranges[i]);
	for (int i = 0; i < SIMPLE_PT_MAX_TRIGGERS && one_in(2); i++)
		pick_trigger(&config.triggers[i]);
	if (one_in(3))
		config.flags |= 1ULL << below(18);
	if (one_in(8)) {
		__u64 *numbers[] = { &config.size,
				     &config.pid,
				     &config.tid,
				     &config.cgroup,
				     &config.mtc_freq,
				     &config.ranges[0].first,
				     &config.ranges[0].action,
				     &config.triggers[0].event,
				     &config.triggers[0].fd };

		*PICK(numbers) ^= 1ULL << below(64);
	}
	if (shared->with_perf)
		config.flags &= ~SIMPLE_PT_FORCE;
	ioctl(client->fd, SIMPLE_PT_CONFIGURE, &config);
}

static void start(struct client *client)
{
	if (ioctl(client->fd, SIMPLE_PT_START, one_in(8) ? SIMPLE_PT_DETACHED : 0))
		return;
	shared->counts.starts++;
	memset(client->positions, 0, sizeof(client->positions));
}

static void restart(struct client *client)
{
	ioctl(client->fd, SIMPLE_PT_STOP, one_in(2) ? SIMPLE_PT_DETACHED : 0);
	configure(client);
	start(client);
}

/* The mapping may outlive its rings, and must stay readable. */
static void drop_mapping(struct client *client)
{
	if (!client->mapping)
		return;
	(void)client->mapping[below(client->mapping_size)];
	munmap((void *)client->mapping, client->mapping_size);
	client->mapping = NULL;
}

static void map_ring(struct client *client)
{
	struct simple_pt_status status = { .size = sizeof(status), .cpu = below(shared->nr_cpus) };
	void *mapping;

	drop_mapping(client);
	if (ioctl(client->fd, SIMPLE_PT_GET_STATUS, &status))
		return;
	mapping = mmap(NULL, status.buffer_size, PROT_READ, one_in(2) ? MAP_SHARED : MAP_PRIVATE,
		       client->fd, one_in(4) ? 0 : (off_t)status.mmap_offset);
	if (mapping == MAP_FAILED)
		return;
	if (!mprotect(mapping, PAGE, PROT_READ | PROT_WRITE))
		errx(1, "a mapping became writable");
	client->mapping = mapping;
	client->mapping_size = status.buffer_size;
	shared->counts.maps++;
}

static void read_rings(struct client *client)
{
	for (int cpu = 0; cpu < shared->nr_cpus; cpu++) {
		struct simple_pt_read piece = {
			.size = sizeof(piece),
			.cpu = cpu,
			.flags = one_in(3) ? SIMPLE_PT_READ_FLUSH : 0,
			.position = one_in(16) ? below(1 << 20) : client->positions[cpu],
		};

		if (ioctl(client->fd, SIMPLE_PT_READ, &piece))
			continue;
		if (piece.end < piece.start)
			errx(1, "a piece runs from %llu back to %llu", piece.start, piece.end);
		client->positions[cpu] = piece.end;
		shared->counts.pieces += piece.end > piece.start;
	}
}

static void wait_for_news(struct client *client)
{
	struct pollfd news = { .fd = client->fd, .events = POLLIN | POLLPRI };

	if (poll(&news, 1, (int)below(50)) <= 0)
		return;
	if (news.revents & POLLIN) {
		shared->counts.wakeups++;
		read_rings(client);
	}
	if (news.revents & POLLPRI) {
		struct simple_pt_state state = { .size = sizeof(state) };

		ioctl(client->fd, SIMPLE_PT_GET_STATE, &state);
		shared->counts.freezes += state.event && state.event != SIMPLE_PT_ON_REQUEST;
		ioctl(client->fd, SIMPLE_PT_REARM, 0);
	}
}

static void pause_briefly(struct client *client)
{
	shared->counts.pauses += !ioctl(client->fd, SIMPLE_PT_PAUSE, 0);
	read_rings(client);
	if (!one_in(8))
		ioctl(client->fd, SIMPLE_PT_RESUME, 0);
}

static void ask_anything(struct client *client)
{
	__u64 buffer[512] = { below(2) ? below(sizeof(buffer)) : 8 * below(32), below(4) };
	unsigned long request =
		one_in(4) ? SIMPLE_PT_SET_CPU + below(3) : _IO(SIMPLE_PT_IOC_TYPE, below(22));

	ioctl(client->fd, request, one_in(2) ? buffer : (void *)below(3));
}

static void *make_requests(void *data)
{
	static void (*const requests[])(struct client *) = {
		wait_for_news, wait_for_news, wait_for_news, wait_for_news, wait_for_news,
		read_rings,    read_rings,    map_ring,	     pause_briefly, ask_anything,
		ask_anything,  configure,     start,
	};
	struct client *client = data;

	for (unsigned long count = below(80); count; count--)
		(one_in(32) ? restart : PICK(requests))(client);
	return NULL;
}

void use_device(void)
{
	struct client first = { .fd = open(SIMPLE_PT_DEVICE, one_in(2) ? O_RDONLY : O_RDWR) };
	struct client second = first;
	pthread_t thread;

	program = program ?: open("/proc/self/exe", O_RDONLY);
	if (first.fd < 0)
		err(1, SIMPLE_PT_DEVICE);
	if (pthread_create(&thread, NULL, make_requests, &second))
		errx(1, "cannot create a thread");
	restart(&first);
	make_requests(&first);
	pthread_join(thread, NULL);
	close(first.fd);
	drop_mapping(&first);
	drop_mapping(&second);
	usleep(below(200000));
}
