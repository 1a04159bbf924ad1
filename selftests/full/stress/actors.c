// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Everyone but the users of the device. */
#include <glob.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "stress.h"

/* What user triggers and filters aim at. */
__attribute__((noinline)) void landmark(void)
{
	syscall(SYS_getppid);
}

/* Most of these run under locks, in interrupts, or for the module itself. */
const char *pick_kernel_function(void)
{
	static const char *const functions[] = {
		"__do_sys_getppid",
		"do_nanosleep",
		"schedule",
		"do_exit",
		"kfree",
		"try_to_wake_up",
		"_raw_spin_lock",
		"irq_work_queue",
		"perf_event_mmap",
		"sched_tick",
		"nmi_handle",
		"ktime_get",
		"simple_pt:spt_ioctl",
	};

	return PICK(functions);
}

void nothing(void)
{
}

static void make_calls(unsigned long count)
{
	static void (*volatile function)(void) = nothing;

	while (count--)
		function();
}

static void have_child(void)
{
	pid_t child = fork();

	if (child) {
		waitpid(child, NULL, 0);
		return;
	}
	if (getpid() % 2)
		raise(SIGSEGV);
	execl("/proc/self/exe", "stress", NULL);
	_exit(1);
}

/* Does what there are triggers and sideband events for. */
void work(void)
{
	landmark();
	make_calls(below(5000));
	if (one_in(8))
		prctl(PR_SET_NAME, one_in(2) ? "stress" : "worker");
	if (one_in(8))
		munmap(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
	if (one_in(8))
		write_text(one_in(2) ? CGROUP "/cgroup.procs" : CGROUP "/../cgroup.procs", "0");
	if (one_in(16))
		have_child();
	usleep(below(30000));
}

static void pick_value(const char *knob, char *text, size_t size)
{
	static const char *const odd[] = { "\n",     "-1",     "4294967296", "0xffffffffffffffff",
					   "stress", "worker", "a+",	     "+1",
					   "1,2" };

	if (one_in(8))
		snprintf(text, size, "%s", PICK(odd));
	else if (one_in(3) || (shared->with_perf && strstr(knob, "force")))
		snprintf(text, size, "0");
	else if (strstr(knob, "trace_st") || strstr(knob, "_start") || strstr(knob, "_end"))
		snprintf(text, size, one_in(4) ? "%s+4" : "%s", pick_kernel_function());
	else if (strstr(knob, "cr3_filter") && one_in(2))
		snprintf(text, size, "%d", shared->worker);
	else
		snprintf(text, size, "%lu", 1 + below(one_in(2) ? 2 : 7));
}

static glob_t knobs;

/* Once and for all, because a listing that races with a load or an unload has only some. */
void list_knobs(void)
{
	if (load_module("") || glob(KNOBS "/*", 0, NULL, &knobs) || unload_module())
		err(1, "cannot list the knobs");
}

void turn_knob(void)
{
	const char *knob;
	char text[64];
	double began;
	int fd;

	usleep(below(30000));
	knob = one_in(8) ? KNOBS "/start" : knobs.gl_pathv[below(knobs.gl_pathc)];
	pick_value(knob, text, sizeof(text));
	began = now();
	if (!write_text(knob, text))
		shared->counts.knob_writes++;
	if (now() - began > shared->longest_knob_write)
		shared->longest_knob_write = now() - began;

	fd = open(knob, O_RDONLY);
	if (read(fd, text, sizeof(text)) < 0 && errno == EFAULT)
		err(1, "%s", knob);
	close(fd);
}

void toggle_event(void)
{
	write_text(one_in(2) ? "/sys/kernel/tracing/events/simple_pt/enable" :
			       "/sys/kernel/tracing/events/pttp/enable",
		   one_in(4) ? "0" : "1");
	usleep(below(2000000));
}

void use_perf(void)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes), .exclude_kernel = 1 };
	int fd = open("/sys/bus/event_source/devices/intel_pt/type", O_RDONLY);
	struct perf_event_mmap_page *header;
	char text[16] = "";
	void *aux;

	if (read(fd, text, sizeof(text) - 1) <= 0)
		errx(1, "perf has no Intel PT");
	close(fd);
	attributes.type = strtoul(text, NULL, 10);
	fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
	header = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (header == MAP_FAILED)
		err(1, "perf");
	header->aux_offset = 2 * PAGE;
	header->aux_size = 8 * PAGE;
	aux = mmap(NULL, 8 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 2 * PAGE);
	ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	for (unsigned long rounds = 1 + below(8); rounds; rounds--) {
		make_calls(below(3000));
		usleep(below(10000));
	}
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	shared->counts.perf_traces += header->aux_head > 0;
	munmap(aux, 8 * PAGE);
	munmap(header, 2 * PAGE);
	close(fd);
	usleep(below(200000));
}
