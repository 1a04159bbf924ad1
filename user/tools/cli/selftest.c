// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/utsname.h>
#include <sys/wait.h>

#include "lib/capture/directory.h"
#include "tools/cli/input.h"
#include "record/host/clock.h"
#include "record/host/processor.h"
#include "record/recorder/source.h"
#include "tools/selftest/verdict.h"

#define NR_STEPS 10000
/* Enough to go round the small rings below. */
#define NR_STEPS_LONG 100000
#define MAX_OPTIONS   4
/* Beside the bits of PT_HAS_*. */
#define IS_INTEL_PT BIT(31)

enum need {
	NEEDS_NOTHING,
	NEEDS_HARDWARE,
	NEEDS_MODULE,
};

static const struct trial {
	const char *name;
	const char *options[MAX_OPTIONS];
	unsigned int expected;
	enum need need;
	u32 feature; /* of Intel PT */
} trials[] = {
	{ "user space, on each CPU", { "--user" }, 0, NEEDS_NOTHING, 0 },
	{ "the kernel", { "--user", "--kernel" }, EXPECT_KERNEL, NEEDS_HARDWARE, 0 },
	{ "time from TSC alone", { "--timing=tsc" }, 0, NEEDS_NOTHING, IS_INTEL_PT },
	{ "time from MTC", { "--timing=mtc" }, EXPECT_FINE_TIME, NEEDS_NOTHING, PT_HAS_MTC },
	{ "cycle counts",
	  { "--timing=cyc" },
	  EXPECT_FINE_TIME | EXPECT_CYCLES,
	  NEEDS_NOTHING,
	  PT_HAS_CYC },
	{ "PTWRITE", { "--user" }, EXPECT_PTWRITE, NEEDS_MODULE, PT_HAS_PTWRITE },
	{ "an address filter",
	  { "--filter", MARK_PREFIX "left" },
	  EXPECT_ONLY_LEFT,
	  NEEDS_HARDWARE,
	  PT_HAS_IP_FILTER },
	{ "a stop address",
	  { "--stop-at", MARK_PREFIX "half" },
	  EXPECT_FIRST_HALF | EXPECT_GAPS,
	  NEEDS_MODULE,
	  PT_HAS_IP_FILTER },
	{ "a ring that wraps",
	  { "--ring", "--buffer-size=64K" },
	  EXPECT_THE_END | EXPECT_GAPS,
	  NEEDS_HARDWARE,
	  0 },
	{ "a trigger",
	  { "--trigger", MARK_PREFIX "half" },
	  EXPECT_FIRST_HALF | EXPECT_GAPS,
	  NEEDS_MODULE,
	  0 },
};

struct selftest {
	const struct trace_source *source;
	u32 features;
	char *folder;
	char *program;
};

static u64 steps_of(const struct trial *trial)
{
	return trial->expected & EXPECT_THE_END ? NR_STEPS_LONG : NR_STEPS;
}

/* Runs "spt record", whose messages go to @log. Returns whether it worked. */
static bool record(const struct selftest *test, const struct trial *trial, const char *capture,
		   FILE *log)
{
	__autofree char *steps = xasprintf("%llu", steps_of(trial));
	bool stays = trial->expected & (EXPECT_FIRST_HALF | EXPECT_THE_END);
	const char *rest[] = { "--source", test->source->name,
			       "-o",	   capture,
			       "--",	   test->program,
			       "selftest", stays ? "--workload" : "--roaming-workload",
			       steps,	   NULL };
	const char *argv[2 + MAX_OPTIONS + ARRAY_SIZE(rest)] = { "spt", "record" };
	size_t count = 2;
	int status = -1;
	pid_t child;

	for (const char *const *option = trial->options; *option; option++)
		argv[count++] = *option;
	memcpy(argv + count, rest, sizeof(rest));
	child = fork();
	if (!child) {
		dup2(fileno(log), STDERR_FILENO);
		execv(test->program, (char **)argv);
		_exit(EXIT_CANNOT_INVOKE);
	}
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static char *check_capture(const struct selftest *test, const struct trial *trial,
			   const char *capture, u64 nanoseconds)
{
	/* A RISC-V kernel calls its firmware, whose code no capture holds. */
	bool has_firmware = trial->expected & EXPECT_KERNEL && !(test->features & IS_INTEL_PT);
	__cleanup(input_free) struct input input;
	struct timeline timeline;
	struct checker checker;
	char *fault;

	input_init(&input);
	input.request.path = capture;
	if (input_open(&input))
		return xstrdup("the capture cannot be read");
	input_decode(&input, checker_init(&checker), &timeline);
	fault = checker_verdict(&checker, &timeline, steps_of(trial),
				trial->expected | (has_firmware ? EXPECT_GAPS : 0), nanoseconds);
	checker_free(&checker);
	timeline_free(&timeline);
	return fault;
}

static void show_indented(FILE *log)
{
	char line[1024];

	rewind(log);
	while (fgets(line, sizeof(line), log))
		printf("      %s", line);
}

/* What spt says on the way is shown only if the trial fails. Returns whether it passed. */
static bool try(const struct selftest *test, const struct trial *trial)
{
	bool numbered = !strcmp(trial->options[0], "--trigger");
	__autofree char *output = xasprintf("%s/%td", test->folder, trial - trials);
	__autofree char *capture = xasprintf("%s%s", output, numbered ? ".1" : "");
	__autofclose FILE *log = tmpfile();
	__autoclose int terminal = dup(STDERR_FILENO);
	__autofree char *fault = NULL;
	u64 start = clock_ns(CLOCK_MONOTONIC);

	if (!log)
		die("cannot make a temporary file: %m");
	if (record(test, trial, output, log)) {
		dup2(fileno(log), STDERR_FILENO);
		fault = check_capture(test, trial, capture, clock_ns(CLOCK_MONOTONIC) - start);
		dup2(terminal, STDERR_FILENO);
	} else {
		fault = xstrdup("the recording failed");
	}
	printf("  %-26s %s%s\n", trial->name, fault ? "FAILED: " : "ok", fault ?: "");
	if (fault)
		show_indented(log);
	else
		directory_remove(capture);
	return !fault;
}

/* NULL if the trial applies. */
static const char *skip_reason(const struct selftest *test, const struct trial *trial)
{
	if (trial->need == NEEDS_HARDWARE && !test->source->has_hardware)
		return "needs trace hardware";
	if (trial->need == NEEDS_MODULE &&
	    (!test->source->has_hardware || test->source->find_refused_option))
		return "needs the module";
	return trial->feature & ~test->features ? "the hardware lacks it" : NULL;
}

static int run_trials(struct selftest *test)
{
	int nr_failed = 0, nr_tried = 0;

	for (const struct trial *trial = trials; trial < trials + ARRAY_SIZE(trials); trial++) {
		const char *why_not = skip_reason(test, trial);

		fflush(stdout);
		if (why_not)
			printf("  %-26s not tried: %s\n", trial->name, why_not);
		else
			nr_failed += !try(test, trial);
		nr_tried += !why_not;
	}
	printf("%d of %d passed", nr_tried - nr_failed, nr_tried);
	if (rmdir(test->folder))
		printf("; the captures that failed are in %s", make_printable(test->folder));
	putchar('\n');
	return nr_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The first that works, of all or of the one @wanted. It says what blocks the others. */
static const struct trace_source *pick_source(const char *wanted)
{
	for (const struct trace_source *const *source = trace_sources; *source; source++) {
		__autofree char *blocker = NULL;

		if (wanted && strcmp(wanted, (*source)->name) != 0)
			continue;
		blocker = (*source)->probe();
		printf("%s: %s%s\n", (*source)->name, blocker ? "unavailable: " : "",
		       blocker ? make_printable(blocker) : "under test");
		if (!blocker)
			return *source;
	}
	return NULL;
}

static int run_selftest(const char *wanted)
{
	const char *parent = getenv("TMPDIR") ?: "";
	__autofree char *folder = xasprintf("%s/spt-selftest.XXXXXX", *parent ? parent : "/tmp");
	__autofree char *program = realpath("/proc/self/exe", NULL);
	struct selftest test = { .folder = folder, .program = program };
	struct utsname system;
	struct pt_leaves pt;

	uname(&system);
	printf("spt " SPT_VERSION " on Linux %s, %s\n", system.release, system.machine);
	processor_describe(stdout);
	test.source = pick_source(wanted);
	if (!test.source)
		return EXIT_FAILURE;
	if (!program || !mkdtemp(folder))
		die("cannot make %s: %m; set TMPDIR to a folder that can be written", folder);
	if (test.source->has_hardware && processor_read_pt(&pt))
		test.features = IS_INTEL_PT | pt.features.ebx;
	else if (!test.source->has_hardware && !strcmp(system.machine, "x86_64"))
		test.features = IS_INTEL_PT | PT_HAS_MTC | PT_HAS_CYC;
	return run_trials(&test);
}

static int run(int argc, char **argv)
{
	static const char *const sources[] = { "module", "perf", "software", "emulator", NULL };
	unsigned int source = ARRAY_SIZE(sources) - 1;
	u64 steps = 0, roaming_steps = 0;
	struct command_option options[] = {
		{ "--source", .choice = &source, .words = sources },
		{ "--workload", .number = &steps, .rule = "--workload takes a number of steps" },
		{ "--roaming-workload", .number = &roaming_steps,
		  .rule = "--roaming-workload takes a number of steps" },
		{},
	};

	parse_only_options(argc, argv, options);
	if (steps || roaming_steps) {
		workload_run(steps ?: roaming_steps, roaming_steps);
		/* The sanitizers' work at exit would fill a ring. */
		_exit(EXIT_SUCCESS);
	}
	return run_selftest(sources[source]);
}

const struct command selftest_command = {
	.name = "selftest",
	.summary = "try each feature of this machine's trace hardware",
	.help = "Usage: spt selftest [--source SOURCE]\n"
		"Trace a built-in workload with each feature that the machine claims, and check\n"
		"the decoded calls against the known ones. The report is fit for a bug report.\n"
		"The exit status is 1 if anything fails.\n"
		"\n"
		"  --source SOURCE   module, perf, software or emulator (default: the first that works)\n"
		"  -h, --help        show this\n"
		"\n"
		"Examples:\n"
		"  sudo spt selftest\n",
	.run = run,
};
