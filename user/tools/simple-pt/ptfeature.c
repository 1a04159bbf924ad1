// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ptfeature [FEATURE]...: what this CPU's Intel PT can do. Scripts parse the labels. */
#include <fcntl.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/simple-pt/commands.h"
#include "record/host/processor.h"

#define MSR_PLATFORM_INFO 0xce

/* In features.ecx */
#define ECX_TOPA	 BIT(0)
#define ECX_MULTI_TOPA	 BIT(1)
#define ECX_SINGLE_RANGE BIT(2)
#define ECX_FABRIC	 BIT(3)
#define ECX_LINEAR_IP	 BIT(31)

static const char usage[] =
	"Usage: ptfeature [FEATURE]...\n"
	"List what this CPU's Intel PT can do, or exit with 1 unless it has each FEATURE:\n"
	"  pt filter stop cyc psb mtc topa multi_topa single_range lip\n"
	"  mtc_freq N   psb_freq N   cyc_thresh N   (the hardware's value plus one)\n";

struct abilities {
	u32 ebx, ecx;
	u32 nr_ranges;
	/* Bitmaps of the hardware's values. */
	u16 cyc_thresholds, psb_frequencies, mtc_frequencies;
};

static void show_flag(const char *label, u64 flag)
{
	printf("%s%d\n", label, flag != 0);
}

static void show_values(const char *label, u16 bitmap)
{
	fputs(label, stdout);
	for (int value = 1; bitmap; bitmap >>= 1, value++)
		if (bitmap & 1)
			printf("%d ", value);
	putchar('\n');
}

static void show_clocks(const struct cpuid_leaf *ratio)
{
	__autoclose int msrs = open("/dev/cpu/0/msr", O_RDONLY | O_CLOEXEC);
	u64 platform;

	if (ratio->eax && ratio->ebx)
		printf("TSC ratio:\t\t        %u %u\nBus frequency:\t\t\t%f\n", ratio->eax,
		       ratio->ebx, (double)ratio->ebx / ratio->eax);
	/* Reading the MSR needs root and the msr module. */
	if (pread(msrs, &platform, sizeof(platform), MSR_PLATFORM_INFO) == sizeof(platform))
		printf("Max non Turbo Ratio:\t        %llu\n", platform >> 8 & 0xff);
}

static void show_all(const struct abilities *can, const struct pt_leaves *pt)
{
	struct processor_model model = processor_model();

	puts("Supports PT");
	show_flag("toPA output support:\t\t", can->ecx & ECX_TOPA);
	show_flag("multiple toPA entries:\t\t", can->ecx & ECX_MULTI_TOPA);
	show_flag("single range:\t\t\t", can->ecx & ECX_SINGLE_RANGE);
	show_flag("trace transport output:\t\t", can->ecx & ECX_FABRIC);
	show_flag("payloads are LIP:\t\t", can->ecx & ECX_LINEAR_IP);
	show_flag("cycle accurate mode / psb freq:\t", can->ebx & PT_HAS_CYC);
	show_flag("filtering / stop / mtc:\t\t", can->ebx & PT_HAS_IP_FILTER);
	show_flag("PTWRITE support:                ", can->ebx & PT_HAS_PTWRITE);
	show_flag("Power events support:           ", can->ebx & PT_HAS_POWER_EVENTS);
	show_flag("CR3 match:\t\t\t", can->ebx & PT_HAS_CR3_FILTER);
	printf("Number of address ranges:\t%u\n", can->nr_ranges);
	show_flag("Supports filter ranges:\t\t", can->ebx & PT_HAS_IP_FILTER);
	show_flag("Supports stop ranges:\t\t", can->ebx & PT_HAS_IP_FILTER);
	show_values("Valid cycles thresholds:\t", can->cyc_thresholds);
	show_values("Valid PSB frequencies:\t\t", can->psb_frequencies);
	show_values("Valid MTC frequencies:\t        ", can->mtc_frequencies);
	show_clocks(&pt->tsc_ratio);
	printf("Family:\t\t\t\t%u\nModel:\t\t\t\t%u\nStepping:\t\t\t%u\n", model.family,
	       model.model, model.stepping);
}

static bool misused(const char *problem, const char *word)
{
	notice("error: '%s' %s", word, problem);
	fputs(usage, stderr);
	return false;
}

static bool check_value(const char *name, const char *title, u16 bitmap, const char *text)
{
	u64 value;

	if (!text || !parse_u64(text, 0, &value))
		return misused("needs a number after it", name);
	if (value >= 1 && value <= 16 && bitmap & BIT(value - 1))
		return true;
	printf("%s %llu not supported\n", title, value);
	return false;
}

/* Checks the feature at *@word. If it takes a number, advances *@word to that. */
static bool check(const struct abilities *can, char ***word)
{
	bool has_ranges = can->nr_ranges && can->ebx & PT_HAS_IP_FILTER;
	const struct {
		const char *name;
		u64 present;
		const char *text; /* the message if missing, or the number's title */
		bool takes_number;
	} features[] = {
		{ "pt", true, NULL, false },
		{ "filter", has_ranges, "No filter ranges", false },
		{ "stop", has_ranges, "No stop ranges", false },
		{ "cyc", can->cyc_thresholds, "No CYC support", false },
		{ "psb", can->psb_frequencies, "No PSB support", false },
		{ "mtc", can->mtc_frequencies, "No MTC support", false },
		{ "topa", can->ecx & ECX_TOPA, "No toPA support", false },
		{ "multi_topa", can->ecx & ECX_TOPA && can->ecx & ECX_MULTI_TOPA,
		  "No multiple toPA support", false },
		{ "single_range", can->ecx & ECX_SINGLE_RANGE, "No single range support", false },
		{ "lip", can->ecx & ECX_LINEAR_IP, "Payloads are not LIP", false },
		{ "mtc_freq", can->mtc_frequencies, "MTC Freq", true },
		{ "cyc_thresh", can->cyc_thresholds, "CYC Thresh", true },
		{ "psb_freq", can->psb_frequencies, "PSB Freq", true },
	};

	for (__auto_type feature = features; feature < features + ARRAY_SIZE(features); feature++) {
		if (strcmp(**word, feature->name) != 0)
			continue;
		if (feature->takes_number)
			return check_value(feature->name, feature->text, feature->present,
					   *++*word);
		if (!feature->present)
			puts(feature->text);
		return feature->present;
	}
	return misused("is not a feature", **word);
}

int run_ptfeature(int argc, char **argv)
{
	struct abilities can;
	struct pt_leaves pt;

	if (argc > 1 && !strcmp(argv[1], "--help")) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	if (!processor_read_pt(&pt)) {
		puts("No PT support");
		return EXIT_FAILURE;
	}
	can = (struct abilities){
		.ebx = pt.features.ebx,
		.ecx = pt.features.ecx,
		.nr_ranges = pt.limits.eax & 7,
		.cyc_thresholds = pt.limits.ebx,
		.psb_frequencies = pt.limits.ebx >> 16,
		.mtc_frequencies = pt.limits.eax >> 16,
	};
	if (argc == 1)
		show_all(&can, &pt);
	while (*++argv)
		if (!check(&can, &argv))
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
