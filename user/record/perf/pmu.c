// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/perf/pmu.h"

char *perf_pmu_read(const char *pmu, const char *file)
{
	__autofree char *path = xasprintf(PMU_FOLDER "/%s/%s", pmu, file);

	return read_first_line(path);
}

static char *read_entry(const char *pmu, const char *folder, const char *name)
{
	__autofree char *file = xasprintf("%s/%s", folder, name);

	return perf_pmu_read(pmu, file);
}

static u64 *find_word(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return strcmp(name, "config2") ? NULL : &attr->config2;
}

bool perf_pmu_place(const char *format, u64 value, struct perf_event_attr *attr)
{
	__autofree char *copy = xstrdup(format);
	char *list = copy;
	u64 *word = find_word(attr, strsep(&list, ":"));
	cpu_set_t bits = {};

	/* The list of bits has the same syntax as a list of CPUs. */
	if (!word || !parse_cpu_list(list ?: "0-63", &bits))
		return false;
	for (unsigned int bit = 0; bit < 64; bit++) {
		if (!CPU_ISSET(bit, &bits))
			continue;
		*word = (*word & ~BIT(bit)) | (value & 1) << bit;
		value >>= 1;
	}
	return !value;
}

static int apply_setting(const char *pmu, char *setting, struct perf_event_attr *attr)
{
	const char *name = strsep(&setting, "=");
	__autofree char *format =
		find_word(attr, name) ? xstrdup(name) : read_entry(pmu, "format", name);
	u64 value = 1;

	if (!format)
		return fail("%s has no event or setting '%s'; see " PMU_FOLDER "/%s", pmu, name,
			    pmu);
	if ((setting && !parse_u64(setting, 0, &value)) || !perf_pmu_place(format, value, attr))
		return fail("the setting %s of %s takes a number that fits %s, not '%s'", name, pmu,
			    format, setting ?: "1");
	return 0;
}

static int apply_term(const char *pmu, char *term, struct perf_event_attr *attr)
{
	__autofree char *named_event = read_entry(pmu, "events", term);

	for (char *rest = named_event ?: term; rest;)
		if (apply_setting(pmu, strsep(&rest, ","), attr))
			return -1;
	return 0;
}

int perf_pmu_parse(const char *pmu, const char *terms, struct perf_event_attr *attr)
{
	__autofree char *type = perf_pmu_read(pmu, "type");
	__autofree char *copy = xstrdup(terms);
	u64 number;

	if (!type || !parse_u64(type, 10, &number))
		return fail("this machine has no PMU '%s'; see " PMU_FOLDER, pmu);
	attr->type = number;
	for (char *rest = copy; rest && *rest;)
		if (apply_term(pmu, strsep(&rest, ","), attr))
			return -1;
	return 0;
}
