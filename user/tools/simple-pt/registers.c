// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Shows Intel PT's MSRs by name, for sptcmd --msr-trace and --print-regs. */
#include <fcntl.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "tools/simple-pt/plumbing.h"
#include "tools/simple-pt/sptcmd.h"

#define MSR_EVENT ": msr: msr="

struct bit_field {
	const char *name;
	u8 shift;
	u8 width;
};

static const struct bit_field control_fields[] = {
	{ "TraceEn", 0, 1 },	{ "CYCEn", 1, 1 },
	{ "OS", 2, 1 },		{ "User", 3, 1 },
	{ "PwrEvtEn", 4, 1 },	{ "FUPonPTW", 5, 1 },
	{ "FabricEn", 6, 1 },	{ "CR3Filter", 7, 1 },
	{ "ToPA", 8, 1 },	{ "MTCEn", 9, 1 },
	{ "TSCEn", 10, 1 },	{ "DisRETC", 11, 1 },
	{ "PTWEn", 12, 1 },	{ "BranchEn", 13, 1 },
	{ "MTCFreq", 14, 4 },	{ "CycThresh", 19, 4 },
	{ "PSBFreq", 24, 4 },	{ "ADDR0_CFG", 32, 4 },
	{ "ADDR1_CFG", 36, 4 }, {},
};

static const struct bit_field status_fields[] = {
	{ "FilterEn", 0, 1 },
	{ "ContextEn", 1, 1 },
	{ "TriggerEn", 2, 1 },
	{ "Error", 4, 1 },
	{ "Stopped", 5, 1 },
	{ "PacketByteCnt", 32, 17 },
	{},
};

static const struct msr {
	u32 number;
	const char *name;
	const struct bit_field *fields;
} msrs[] = {
	{ 0x560, "RTIT_OUTPUT_BASE", NULL },   { 0x561, "RTIT_OUTPUT_MASK_PTRS", NULL },
	{ 0x570, "RTIT_CTL", control_fields }, { 0x571, "RTIT_STATUS", status_fields },
	{ 0x572, "CR3_MATCH", NULL },	       { 0x580, "ADDR0_START", NULL },
	{ 0x581, "ADDR0_END", NULL },	       { 0x582, "ADDR1_START", NULL },
	{ 0x583, "ADDR1_END", NULL },
};

static void put_fields(FILE *out, const struct bit_field *field, u64 value)
{
	for (; field && field->name; field++) {
		u64 part = value >> field->shift & (BIT(field->width) - 1);

		if (part && field->width == 1)
			fprintf(out, " %s", field->name);
		else if (part)
			fprintf(out, " %s=%llu", field->name, part);
	}
}

/* "...: msr: msr=NUMBER <- VALUE" */
static void put_line(FILE *out, const char *line)
{
	const char *event = strstr(line, MSR_EVENT);
	char *rest = NULL;
	u64 number = event ? strtoull(event + strlen(MSR_EVENT), &rest, 16) : 0;

	for (const struct msr *msr = msrs; rest && msr < msrs + ARRAY_SIZE(msrs); msr++) {
		if (msr->number != number)
			continue;
		fprintf(out, "%.*s" MSR_EVENT "%s%s", (int)(event - line), line, msr->name, rest);
		put_fields(out, msr->fields, strtoull(rest + strspn(rest, " <->"), NULL, 16));
		line = "";
	}
	fprintf(out, "%s\n", line);
}

int write_msr_trace(const char *prefix, const char *events)
{
	__autofree char *text = xstrdup(events);
	struct result_file file;

	if (result_open(&file, prefix, ".trace"))
		return -1;
	for (char *rest = text; rest && *rest;)
		put_line(file.new.out, strsep(&rest, "\n"));
	return result_close(&file, 0);
}

int print_registers(void)
{
	int nr_cpus = get_nprocs_conf(), shown = 0;

	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		__autofree char *path = xasprintf("/dev/cpu/%d/msr", cpu);
		__autoclose int device = open(path, O_RDONLY | O_CLOEXEC);
		u64 value;

		if (device < 0)
			continue;
		printf("CPU %d\n", cpu);
		for (size_t i = 0; i < ARRAY_SIZE(msrs); i++)
			if (pread(device, &value, sizeof(value), msrs[i].number) == sizeof(value))
				printf("%-30s0x%016llx\n", msrs[i].name, value);
		shown++;
	}
	return shown ? 0 : fail("cannot open /dev/cpu/N/msr: %m; run 'modprobe msr' first");
}
