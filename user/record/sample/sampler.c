// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <signal.h>
#include <sys/pidfd.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/perf/synthesize.h"
#include "record/host/child.h"
#include "record/host/clock.h"
#include "record/sample/sampler.h"

/* How often to check for the command's descendants, once it has ended. */
#define LINGER_INTERVAL_MS 100
#define EXIT_TERMINATED	   (128 + SIGTERM)

struct sampler {
	struct sample_request *request;
	struct child *child; /* NULL without a command */
	/* Without a command, sampling ends when either of these is readable. */
	int stop_signals;
	int process;

	struct plan plan;
	cpu_set_t cpus; /* that are sampled */
	struct perf_rings rings;
	struct perf_rings latest; /* with --overwrite, the samples go here */
	struct perf_writer *writer;

	u64 samples;
	u64 dropped; /* by the PMU */
	u64 intervals;
	bool has_begun;
	bool has_news; /* since the last round */
};

static size_t tracking_number(const struct sampler *sampler)
{
	return sampler->plan.events.count - 1;
}

static pid_t sampled_pid(const struct sampler *sampler)
{
	const struct sample_request *request = sampler->request;

	if (sampler->child && !request->pid && !request->everyone)
		return sampler->child->pid;
	return request->pid ?: PERF_ANY;
}

static int open_sampling(struct sampler *sampler, struct perf_target target, size_t number)
{
	const struct sample_request *request = sampler->request;
	const cpu_set_t *own_cpus = &request->events.list.items[number].cpus;
	struct perf_event *event = &sampler->plan.events.items[number];

	if (CPU_COUNT(own_cpus))
		CPU_AND(&target.cpus, &target.cpus, own_cpus);
	if (!CPU_COUNT(&target.cpus))
		return fail("none of the chosen CPUs has the event %s", event->name);
	if (perf_target_open(&target, event, number,
			     request->overwrite ? &sampler->latest : &sampler->rings))
		return -1;
	if (request->verbose)
		notice("%s: type %u, config %#llx, %s %llu, %zu descriptor%s", event->name,
		       event->attr.type, event->attr.config,
		       event->attr.freq ? "frequency" : "period", event->attr.sample_period,
		       event->ids.count, plural(event->ids.count));
	return 0;
}

/* A task may map code on one CPU and run it on another, so mappings are tracked on all CPUs. */
static int open_events(struct sampler *sampler)
{
	__cleanup(perf_target_free) struct perf_target target = {};
	struct sample_request *request = sampler->request;
	struct perf_target everywhere;
	size_t tracking;

	if (perf_target_init(&target, sampled_pid(sampler), &request->cpus))
		return -1;
	plan_make(&sampler->plan, request, &target);
	tracking = tracking_number(sampler);
	sampler->rings.ring_size = request->ring_size;
	sampler->latest.ring_size = request->ring_size;
	perf_raise_file_limit();
	for (size_t number = 0; number < tracking; number++)
		if (open_sampling(sampler, target, number))
			return -1;
	everywhere = target;
	sampler->cpus = target.cpus;
	if (perf_online_cpus(&everywhere.cpus) ||
	    perf_target_open(&everywhere, &sampler->plan.events.items[tracking], tracking,
			     &sampler->rings))
		return -1;
	perf_target_warn_of_new_threads(&target, sampled_pid(sampler));
	return 0;
}

static void take_record(void *context, const struct perf_source *source,
			const struct perf_event_header *record)
{
	struct sampler *sampler = context;

	if (likely(record->type == PERF_RECORD_SAMPLE))
		sampler->samples++;
	else if (record->type == PERF_RECORD_MMAP2)
		identify_mapping(sampler->writer, (const void *)record);
	else if (record->type == PERF_RECORD_LOST_SAMPLES)
		sampler->dropped += ((const struct perf_lost_samples_record *)record)->count;
	perf_write_records(sampler->writer, record, record->size);
	sampler->has_news = true;
}

static int drain(struct sampler *sampler)
{
	perf_rings_drain(&sampler->rings, take_record, sampler);
	/* A round marker rules out older records, but --overwrite writes its samples last. */
	if (sampler->has_news && !sampler->request->overwrite)
		perf_write_round(sampler->writer);
	sampler->has_news = false;
	return perf_writer_flush(sampler->writer);
}

/* Returns 0, or the exit status if sampling never began. */
static int begin(struct sampler *sampler)
{
	const struct sample_request *request = sampler->request;

	if (sampler->plan.has_kernel)
		describe_kernel(sampler->writer);
	if (request->everyone || request->pid) {
		/* Enable tracking before scanning /proc, so that no change is missed in between. */
		perf_rings_enable_event(&sampler->rings, tracking_number(sampler));
		describe_processes(sampler->writer, request->pid);
		perf_rings_enable(&sampler->rings, true);
		perf_rings_enable(&sampler->latest, true);
	}
	if (perf_writer_flush(sampler->writer))
		return EXIT_CANCELED;
	if (sampler->child)
		return child_release(sampler->child);
	if (!request->max_intervals)
		notice("sampling until Ctrl-C%s", request->pid ? " or the process's end" : "");
	return 0;
}

/* Waits until @deadline_ms, or for a ring to fill. Returns false when sampling should end. */
static bool goes_on(struct sampler *sampler, u64 deadline_ms)
{
	int timeout = (int)(deadline_ms - min(deadline_ms, monotonic_ms()));
	struct child *child = sampler->child;
	struct pollfd files[] = {
		{ sampler->rings.poller, POLLIN, 0 },
		{ child ? -1 : sampler->process, POLLIN, 0 },
		{ sampler->stop_signals, POLLIN, 0 },
	};

	if (child)
		return child_wait_for(
			child, child->ended ? min(timeout, LINGER_INTERVAL_MS) : timeout, files);
	poll(files, ARRAY_SIZE(files), timeout);
	return !files[1].revents && !files[2].revents;
}

static bool has_had_enough(const struct sampler *sampler)
{
	return sampler->intervals && sampler->intervals == sampler->request->max_intervals;
}

static void follow(struct sampler *sampler)
{
	const struct sample_request *request = sampler->request;
	u64 deadline_ms = monotonic_ms() + request->interval_ms;

	while (!has_had_enough(sampler) && goes_on(sampler, deadline_ms) && !drain(sampler)) {
		if (monotonic_ms() < deadline_ms)
			continue;
		deadline_ms += request->interval_ms;
		sampler->intervals++;
		if (request->verbose)
			notice("interval %llu: %llu samples and %llu lost so far",
			       sampler->intervals, sampler->samples, sampler->rings.lost);
	}
}

struct losses {
	u64 samples;
	u64 tracking;
};

/* The kernel reports a loss with the next record that fits, so the last must be written here. */
static struct losses write_losses(struct sampler *sampler)
{
	u64 total = perf_rings_lost(&sampler->rings);
	struct perf_sample who = {};
	struct losses losses = {};

	if (total > sampler->rings.lost)
		perf_write_lost(sampler->writer, &who, total - sampler->rings.lost);
	vec_for_each(descriptor, &sampler->rings.descriptors) {
		u64 lost = total ? perf_descriptor_lost(descriptor) : 0;

		who = (struct perf_sample){ .id = descriptor->id, .cpu = descriptor->cpu };
		if (descriptor->event == tracking_number(sampler))
			losses.tracking += lost;
		else if (lost)
			perf_write_lost_samples(sampler->writer, &who, lost);
	}
	losses.samples = total - min(total, losses.tracking);
	return losses;
}

static void report(const struct sampler *sampler, struct losses losses)
{
	u64 throttles = sampler->rings.throttles + sampler->latest.throttles;
	int new_cpu = perf_find_new_cpu(&sampler->cpus, &sampler->request->cpus);

	if (new_cpu >= 0)
		notice("warning: CPU %d came online meanwhile, and was not sampled", new_cpu);
	if (losses.samples)
		notice("warning: lost %llu sample%s; sample less often or, if the rings filled, raise -m",
		       losses.samples, plural(losses.samples));
	if (losses.tracking)
		notice("warning: lost %llu record%s of tasks and mappings, so symbols may be missing; raise -m",
		       losses.tracking, plural(losses.tracking));
	if (sampler->dropped)
		notice("warning: the PMU dropped %llu sample%s", sampler->dropped,
		       plural(sampler->dropped));
	if (throttles)
		notice("warning: the kernel throttled sampling %llu time%s; sample less often",
		       throttles, plural(throttles));
	if (sampler->child && sampler->child->left_descendants)
		notice("warning: " CHILD_LEFT_DESCENDANTS);
	notice("wrote %s%llu sample%s to %s", sampler->request->overwrite ? "the latest " : "",
	       sampler->samples, plural(sampler->samples), sampler->request->output);
}

/* Returns 0, or an exit status that takes the place of the command's. */
static int write_file(struct sampler *sampler)
{
	const struct sample_request *request = sampler->request;
	__autoclose int fd = create_perf_data(request->output);
	struct losses losses;
	int status;

	if (fd < 0)
		return EXIT_CANCELED;
	sampler->writer = perf_writer_start(fd, request->output, sampler->plan.events.items,
					    sampler->plan.nr_listed);
	if (!sampler->writer)
		return EXIT_CANCELED;
	perf_add_host(sampler->writer);
	perf_add_command_line(sampler->writer, request->command_line);
	perf_add_tracepoints(sampler->writer, &request->events.tracepoints);

	status = begin(sampler);
	sampler->has_begun = !status;
	if (sampler->has_begun)
		follow(sampler);
	perf_rings_enable(&sampler->latest, false);
	perf_rings_enable(&sampler->rings, false);
	perf_rings_drain(&sampler->latest, take_record, sampler);
	drain(sampler);
	perf_rings_collect_losses(&sampler->rings);
	losses = write_losses(sampler);
	if (perf_writer_finish(sampler->writer))
		return EXIT_CANCELED;
	if (!status)
		report(sampler, losses);
	return status;
}

static int run(struct sampler *sampler)
{
	int status = open_events(sampler) ? EXIT_CANCELED : write_file(sampler);

	perf_rings_close(&sampler->rings);
	perf_rings_close(&sampler->latest);
	plan_free(&sampler->plan);
	return status;
}

static int run_with_command(struct sampler *sampler, struct child *child)
{
	int own_status, command_status;

	sampler->child = child;
	own_status = run(sampler);
	if (has_had_enough(sampler)) {
		/* Act as if the user had sent it: it is forwarded, and orphans are not awaited. */
		raise(SIGTERM);
	}
	/* Even if writing the file failed, let the command finish, so that its work is not lost. */
	while (sampler->has_begun && child_wait(child, LINGER_INTERVAL_MS))
		;
	command_status = child_finish(child);
	if (has_had_enough(sampler) && command_status == EXIT_TERMINATED)
		return own_status;
	return own_status ?: command_status;
}

int sample(struct sample_request *request)
{
	__autoclose int process = request->pid ? pidfd_open(request->pid, 0) : -1;
	__autoclose int stop_signals = -1;
	__autofree char *program = NULL;
	struct sampler sampler = { .request = request, .process = process };
	struct child child;
	int status;

	if (request->pid && process < 0) {
		notice("error: cannot follow %d: %m; -p takes the ID of a running process",
		       request->pid);
		return EXIT_CANCELED;
	}
	child_hold_signals();
	if (!request->argv) {
		stop_signals = child_stop_signals();
		sampler.stop_signals = stop_signals;
		return run(&sampler);
	}
	status = child_find_program(request->argv[0], &program);
	if (status || child_create(&child, program, request->argv, environ))
		return status ?: EXIT_CANCELED;
	return run_with_command(&sampler, &child);
}
