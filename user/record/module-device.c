// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/message.h"
#include "base/text.h"
#include "record/module-device.h"

/* IA32_RTIT_CTL */
#define CONTROL_MTC_ENABLE	  BIT(9)
#define CONTROL_MTC_FREQ(control) (((control) >> 14) & 0xf)

static bool cpu_has_pt(void)
{
	__autofclose FILE *file = fopen("/proc/cpuinfo", "re");
	__autofree char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0)
		if (!strncmp(line, "flags", strlen("flags")))
			return strstr(line, " intel_pt");
	return false;
}

static char *explain_open_failure(int error)
{
	if (error == ENOENT && !cpu_has_pt())
		return xstrdup("this CPU has no Intel PT, or a hypervisor hides it");
	if (error == ENOENT)
		return xstrdup("the module is not loaded; run 'make module', then "
			       "'sudo insmod build/module/simple-pt.ko'");
	if (error == EACCES || error == EPERM)
		return xasprintf("cannot open " SIMPLE_PT_DEVICE ": %s; %s", strerror(error),
				 geteuid() ? "run spt with sudo" :
					     "it needs CAP_PERFMON and a kernel without lockdown");
	return xasprintf("cannot open " SIMPLE_PT_DEVICE ": %s", strerror(error));
}

static void list_cpus(struct module_device *device)
{
	int nr_cpus = get_nprocs_conf();

	device->cpus.count = 0;
	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		struct simple_pt_caps caps = { .size = sizeof(caps), .cpu = cpu };

		if (!ioctl(device->fd, SIMPLE_PT_GET_CAPS, &caps))
			*vec_push(&device->cpus) = caps;
	}
}

char *module_open(struct module_device *device)
{
	*device = (struct module_device){ .fd = open(SIMPLE_PT_DEVICE, O_RDONLY | O_CLOEXEC) };
	if (device->fd < 0)
		return explain_open_failure(errno);

	list_cpus(device);
	if (!device->cpus.count)
		return xstrdup("the loaded module is the original simple-pt; "
			       "run 'sudo rmmod simple_pt' and load spt's");
	if (device->cpus.items[0].protocol != SIMPLE_PT_PROTOCOL_INTEL_PT)
		return xstrdup(
			"the module drives hardware that this spt does not know; update spt");
	return NULL;
}

void module_close(struct module_device *device)
{
	close_indirect(&device->fd);
	vec_free(&device->cpus);
}

int module_control(const struct module_device *device, unsigned long request, const void *argument)
{
	struct simple_pt_refusal refusal = { .size = sizeof(refusal) };
	int error;

	if (!ioctl(device->fd, request, argument))
		return 0;
	error = errno;
	ioctl(device->fd, SIMPLE_PT_GET_REFUSAL, &refusal);
	return fail("the module refuses: %s (%s)", refusal.reason, strerror(error));
}

int module_status(const struct module_device *device, u64 cpu, struct simple_pt_status *status)
{
	*status = (struct simple_pt_status){ .size = sizeof(*status), .cpu = cpu };
	return ioctl(device->fd, SIMPLE_PT_GET_STATUS, status);
}

struct capture_writer *module_create_capture(const struct module_device *device, const char *path,
					     const char *command)
{
	struct utsname system;

	uname(&system);
	return capture_create(path, &(struct capture_header){
					    .source = "module",
					    .arch = system.machine,
					    .clock_hz = device->cpus.items[0].clock_hz,
					    .command = command,
				    });
}

static void add_stream(struct capture_writer *capture, const char *file,
		       const struct simple_pt_caps *caps, u64 control)
{
	struct stream_info stream = {
		.file = file,
		.protocol = "pt",
		.cpu = (s64)caps->cpu,
		.family = caps->family,
		.model = caps->model,
		.stepping = caps->stepping,
		.control = control,
		.mtc_freq = control & CONTROL_MTC_ENABLE ? (s64)CONTROL_MTC_FREQ(control) : -1,
		.tsc_ratio_ebx = caps->tsc_ratio_numerator,
		.tsc_ratio_eax = caps->tsc_ratio_denominator,
		.nom_freq = caps->nominal_ratio,
	};

	capture_add_stream(capture, &stream);
}

/* Oldest byte first. */
static int copy_ring(const struct module_device *device, const struct simple_pt_status *status,
		     struct capture_writer *capture, const char *file)
{
	size_t used = min(status->written, status->buffer_size);
	u8 *ring = mmap(NULL, used, PROT_READ, MAP_SHARED, device->fd, (off_t)status->mmap_offset);
	int result;

	if (ring == MAP_FAILED)
		return fail("cannot map the ring of CPU %llu: %m", status->cpu);
	result = capture_append(capture, file, ring + status->offset, used - status->offset) ?:
			 capture_append(capture, file, ring, status->offset);
	munmap(ring, used);
	return result;
}

static void report_missing_trace(struct capture_writer *capture,
				 const struct simple_pt_status *status)
{
	if (status->interruptions)
		capture_warn(capture,
			     "CPU %llu went untraced %llu time%s because something else, such as "
			     "perf or a virtual machine, had the trace hardware",
			     status->cpu, status->interruptions, plural(status->interruptions));
	if (status->errors)
		capture_warn(capture, "CPU %llu lost trace to %llu hardware error%s", status->cpu,
			     status->errors, plural(status->errors));
}

static int save_ring(const struct module_device *device, const struct simple_pt_caps *caps,
		     struct capture_writer *capture, struct saved_rings *saved)
{
	__autofree char *file = xasprintf("cpu%llu" CAPTURE_STREAM_SUFFIX, caps->cpu);
	struct simple_pt_status status, after;

	if (module_status(device, caps->cpu, &status)) {
		bool is_online = !ioctl(device->fd, SIMPLE_PT_SET_CPU, caps->cpu);

		if (is_online)
			capture_warn(capture, "CPU %llu was not traced; the kernel log says why",
				     caps->cpu);
		return 0;
	}
	report_missing_trace(capture, &status);
	if (!status.written)
		return 0;

	add_stream(capture, file, caps, status.control);
	if (status.lost) {
		struct stream_break gap = { .file = file, .cause = "wrap" };

		if (!(status.flags & SIMPLE_PT_STATUS_LAPS_UNKNOWN))
			gap.lost = status.lost;
		capture_add_break(capture, &gap);
		saved->wrapped++;
	}
	if (copy_ring(device, &status, capture, file))
		return -1;
	/* Reading takes no ownership, so nothing keeps the knobs from being turned meanwhile. */
	if (module_status(device, caps->cpu, &after) ||
	    memcmp(&status, &after, sizeof(status)) != 0)
		return fail("the trace was restarted while CPU %llu's ring was being saved",
			    caps->cpu);
	saved->bytes += status.written - status.lost;
	saved->streams++;
	return 0;
}

int module_save_rings(struct module_device *device, struct capture_writer *capture,
		      struct saved_rings *saved)
{
	*saved = (struct saved_rings){};
	/* More may have come online while the trace ran. */
	list_cpus(device);
	vec_for_each(caps, &device->cpus)
		if (save_ring(device, caps, capture, saved))
			return -1;
	return 0;
}
