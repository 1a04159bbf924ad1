// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * scenes SCENE: traces itself while something happens to the machine. It calls before(), during()
 * and after() CALLS times each, for ../citizen.sh to count, and writes the trace to standard output.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kexec.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "simple-pt.h"

#define CALLS	  1000
#define PAGE	  4096UL
#define RING_SIZE (16 * PAGE)
#define NR_CPUS	  2

#define MUST(call) must((long)(call), #call)

static int device;
static __u64 positions[NR_CPUS];
static volatile int sink;

static long must(long result, const char *what)
{
	if (result == -1)
		err(1, "%s", what);
	return result;
}

static void before(void)
{
	sink = 1;
}

static void during(void)
{
	sink = 2;
}

static void after(void)
{
	sink = 3;
}

/* Each indirect call leaves three bytes of trace. */
static void call(void (*volatile function)(void))
{
	for (int i = 0; i < CALLS; i++)
		function();
}

static void write_text(const char *path, const char *text)
{
	int fd = (int)MUST(open(path, O_WRONLY));

	must(write(fd, text, strlen(text)), path);
	close(fd);
}

static void move_to_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus));
}

static void start(__u64 flags, pid_t pid)
{
	struct simple_pt_config config = {
		.size = sizeof(config),
		.flags = SIMPLE_PT_USER | flags,
		.buffer_size = RING_SIZE,
		.pid = pid,
	};

	MUST(ioctl(device, SIMPLE_PT_CONFIGURE, &config));
	MUST(ioctl(device, SIMPLE_PT_START, 0));
}

/* Copies what is new in a ring. Returns the reasons for what was missing. */
static __u64 drain(int cpu, FILE *to)
{
	struct simple_pt_status status = { .size = sizeof(status), .cpu = cpu };
	struct simple_pt_read piece = { .size = sizeof(piece), .cpu = cpu };
	__u64 loss = 0;
	char *ring;

	MUST(ioctl(device, SIMPLE_PT_GET_STATUS, &status));
	ring = mmap(NULL, RING_SIZE, PROT_READ, MAP_SHARED, device, (off_t)status.mmap_offset);
	MUST(ring);
	do {
		piece.position = positions[cpu];
		MUST(ioctl(device, SIMPLE_PT_READ, &piece));
		for (__u64 at = piece.start, size; at < piece.end; at += size) {
			size = RING_SIZE - at % RING_SIZE;
			size = size < piece.end - at ? size : piece.end - at;
			fwrite(ring + at % RING_SIZE, 1, size, to);
		}
		positions[cpu] = piece.end;
		loss |= piece.loss;
		/* Reading makes trace too, so a running trace is never read to its end. */
	} while (piece.start < piece.end && !(status.flags & SIMPLE_PT_STATUS_RUNNING));
	munmap(ring, RING_SIZE);
	return loss;
}

static void finish(FILE *to)
{
	__u64 loss = 0;

	MUST(ioctl(device, SIMPLE_PT_STOP, 0));
	for (int cpu = 0; cpu < NR_CPUS; cpu++)
		loss |= drain(cpu, to);
	if (loss)
		errx(1, "trace was lost, for the reasons %#llx", loss);
}

static void plain(void)
{
	start(0, getpid());
	call(during);
	finish(stdout);
}

/* Calls during() 100 times as often, which is several rings full. Only poll() says when to read. */
static void stream(void)
{
	struct pollfd readable = { .fd = device, .events = POLLIN };

	start(SIMPLE_PT_STREAM, getpid());
	for (int round = 0; round < 100; round++) {
		call(during);
		if (MUST(poll(&readable, 1, 0)) && drain(0, stdout))
			errx(1, "trace was lost in round %d", round);
	}
	finish(stdout);
}

/* perf traces during() into perf.pt, in the middle of our trace. */
static void perf(void)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.disabled = 1,
		.exclude_kernel = 1,
	};
	FILE *type = fopen("/sys/bus/event_source/devices/intel_pt/type", "r");
	int file = (int)MUST(creat("perf.pt", 0644)), event;
	struct perf_event_mmap_page *header;
	char text[16], *aux;

	if (!type || !fgets(text, sizeof(text), type))
		errx(1, "perf has no Intel PT");
	fclose(type);
	attributes.type = strtoul(text, NULL, 10);
	start(SIMPLE_PT_STREAM, getpid());
	call(before);

	event = (int)MUST(syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0));
	MUST(header = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0));
	header->aux_offset = 2 * PAGE;
	header->aux_size = RING_SIZE;
	MUST(aux = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 2 * PAGE));
	MUST(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	/* Both tracers act at a context switch. */
	usleep(1000);
	call(during);
	MUST(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	MUST(write(file, aux, header->aux_head));

	/* A stream goes on after a loss once it has been read to its end. */
	drain(0, stdout);
	if (drain(0, stdout) != (SIMPLE_PT_LOSS_TAKEN | SIMPLE_PT_LOSS_UNCOUNTED))
		errx(1, "the stretch that perf took was not reported");
	usleep(1000);
	call(after);
	finish(stdout);
}

static void reset_machine(void)
{
	reboot(RB_AUTOBOOT);
}

/*
 * The guest's shared folders do not survive a suspend, so the trace leaves through the kernel's
 * log. Every task is traced, or else no CPU would be tracing when the power goes.
 */
static void suspend(void)
{
	char *trace, line[128];
	size_t size;
	FILE *memory = open_memstream(&trace, &size);

	start(0, 0);
	for (int cpu = 0; cpu < NR_CPUS; cpu++) {
		move_to_cpu(cpu);
		call(before);
	}
	atexit(reset_machine);
	write_text("/sys/power/state", "mem");
	for (int cpu = 0; cpu < NR_CPUS; cpu++) {
		move_to_cpu(cpu);
		call(after);
	}
	finish(memory);
	fclose(memory);

	for (size_t done = 0; done < size;) {
		int length = sprintf(line, "<1>trace: ");

		while (done < size && length < 120)
			length += sprintf(line + length, "%02X", trace[done++] & 0xff);
		sprintf(line + length, "\n");
		write_text("/dev/kmsg", line);
	}
}

static void suspend_and_reboot(void)
{
	suspend();
	start(0, 0);
	reset_machine();
}

/* The next kernel prints a line and resets the machine, so the model sees what it inherited. */
static void suspend_and_kexec(void)
{
	static const unsigned char kernel[] = {
		0x66, 0xba, 0xf8, 0x03, /* mov $0x3f8, %dx */
		0xb0, '@',  0xee,	/* mov $'@', %al; out %al, %dx */
		0xb0, '\n', 0xee,	/* mov $'\n', %al; out %al, %dx */
		0x66, 0xba, 0xf9, 0x0c, /* mov $0xcf9, %dx */
		0xb0, 0x06, 0xee,	/* mov $6, %al; out %al, %dx */
		0xf4,			/* hlt */
	};
	struct kexec_segment segment = { kernel, sizeof(kernel), (void *)0x100000, PAGE };

	MUST(syscall(SYS_kexec_load, segment.mem, 1, &segment, KEXEC_ARCH_DEFAULT));
	suspend();
	start(0, 0);
	MUST(reboot(RB_KEXEC));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "plain", plain },
		{ "stream", stream },
		{ "perf", perf },
		{ "reboot", suspend_and_reboot },
		{ "kexec", suspend_and_kexec },
	};

	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) != 0)
			continue;
		device = (int)must(open(SIMPLE_PT_DEVICE, O_RDONLY), SIMPLE_PT_DEVICE);
		move_to_cpu(0);
		scenes[i].play();
		return 0;
	}
	errx(2, "usage: scenes plain|stream|perf|reboot|kexec");
}
