// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dlfcn.h>
#include <glob.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/perf/file.h"
#include "record/perf/pmu.h"
#include "record/sample/sampler.h"

/* Include this after <linux/perf_event.h>, or it uses its own copy of that header. */
#include <perfmon/pfmlib_perf_event.h>

#define MODIFIERS     "ukhp"
#define MAX_PRECISION 3
#define LIBPFM	      "libpfm.so.4"

static struct named_event *add_event(struct named_events *events, const char *name, u32 type,
				     u64 config)
{
	*vec_push(&events->list) = (struct named_event){
		.name = xstrdup(name),
		.attr = { .type = type, .config = config },
	};
	return vec_last(&events->list);
}

static int add_pmu_event(struct named_events *events, const char *name, const char *pmu,
			 const char *terms)
{
	struct named_event *event = add_event(events, name, 0, 0);
	__autofree char *cpus = perf_pmu_read(pmu, "cpus");

	if (cpus)
		parse_cpu_list(cpus, &event->cpus);
	return perf_pmu_parse(pmu, terms, &event->attr);
}

/* Where there are two kinds of core, each has a PMU with the same names. */
static int add_from_sysfs(struct named_events *events, const char *name)
{
	__cleanup(globfree) glob_t pmus = {};

	glob(PMU_FOLDER "/*", 0, NULL, &pmus);
	for (size_t i = 0; i < pmus.gl_pathc; i++) {
		const char *pmu = basename(pmus.gl_pathv[i]);
		__autofree char *file = xasprintf("events/%s", name);
		__autofree char *terms = perf_pmu_read(pmu, file);
		__autofree char *full_name = xasprintf("%s/%s/", pmu, name);

		if (terms && add_pmu_event(events, full_name, pmu, terms))
			return -1;
	}
	return 0;
}

/*
 * On hybrid processors, a raw event belongs to one core type's PMU, and the other type rejects it.
 * As in perf, a bare number is opened on both.
 */
static const char *const hybrid_pmus[] = { "cpu_core", "cpu_atom" };

/* Returns false if there is no such PMU. */
static bool read_core_pmu(const char *pmu, u64 *type, cpu_set_t *cpus)
{
	__autofree char *number = perf_pmu_read(pmu, "type"), *list = perf_pmu_read(pmu, "cpus");

	CPU_ZERO(cpus);
	return number && list && parse_u64(number, 10, type) && parse_cpu_list(list, cpus);
}

static void add_raw(struct named_events *events, const char *name, u64 code)
{
	size_t count = events->list.count;
	cpu_set_t cpus;
	u64 type;

	for (size_t i = 0; i < ARRAY_SIZE(hybrid_pmus); i++) {
		__autofree char *full_name = xasprintf("%s/%s/", hybrid_pmus[i], name);

		if (read_core_pmu(hybrid_pmus[i], &type, &cpus))
			add_event(events, full_name, type, code)->cpus = cpus;
	}
	if (events->list.count == count)
		add_event(events, name, PERF_TYPE_RAW, code);
}

static void confine_to_its_cores(struct named_event *event)
{
	cpu_set_t cpus;
	u64 type;

	for (size_t i = 0; i < ARRAY_SIZE(hybrid_pmus); i++)
		if (read_core_pmu(hybrid_pmus[i], &type, &cpus) && type == event->attr.type)
			event->cpus = cpus;
}

/* Uses dlopen(), because linking libpfm would relocate its large tables at every start of spt. */
static int add_from_libpfm(struct named_events *events, const char *name)
{
	void *library = dlopen(LIBPFM, RTLD_LAZY);
	typeof(pfm_initialize) *initialize;
	typeof(pfm_get_os_event_encoding) *encode;
	struct perf_event_attr attr = {};
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	if (!library)
		return fail("no event is called '%s'; for the processor's own, install libpfm4",
			    name);
	initialize = dlsym(library, "pfm_initialize");
	encode = dlsym(library, "pfm_get_os_event_encoding");
	if (initialize() || encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request))
		return fail("no event is called '%s'; see 'spt sample --help'", name);
	add_event(events, name, attr.type, attr.config)->attr.config1 = attr.config1;
	confine_to_its_cores(vec_last(&events->list));
	return 0;
}

static int add_tracepoints(struct named_events *events, const char *pattern)
{
	struct tracepoints *tracepoints = &events->tracepoints;
	size_t next = tracepoints->list.count;
	int count = tracepoints_add(tracepoints, pattern);

	if (!count)
		return fail("no tracepoint matches '%s'; see " TRACEPOINT_LIST, pattern);
	for (; next < tracepoints->list.count; next++)
		add_event(events, tracepoints->list.items[next].full_name, PERF_TYPE_TRACEPOINT,
			  tracepoints->list.items[next].id);
	return count < 0 ? -1 : 0;
}

/* @name has no modifiers. */
static int add_by_name(struct named_events *events, const char *name)
{
	const struct generic_event *generic = find_generic_event(name);
	size_t count = events->list.count;
	u64 code;

	if (generic)
		add_event(events, name, generic->type, generic->config);
	else if (name[0] == 'r' && parse_u64(name + 1, 16, &code))
		add_raw(events, name, code);
	else if (strchr(name, ':') && !strstr(name, "::"))
		return add_tracepoints(events, name);
	else if (add_from_sysfs(events, name))
		return -1;
	return events->list.count > count ? 0 : add_from_libpfm(events, name);
}

static bool are_modifiers(const char *text)
{
	return !text[strspn(text, MODIFIERS)];
}

static void apply_modifiers(struct named_event *event, const char *modifiers)
{
	struct perf_event_attr *attr = &event->attr;
	__autofree char *name = event->name;

	event->name = xasprintf("%s%s%s", name, has_suffix(name, "/") ? "" : ":", modifiers);
	event->has_modes = strpbrk(modifiers, "ukh");
	if (event->has_modes) {
		attr->exclude_user = !strchr(modifiers, 'u');
		attr->exclude_kernel = !strchr(modifiers, 'k');
		attr->exclude_hv = !strchr(modifiers, 'h');
	}
	for (; *modifiers; modifiers++)
		attr->precise_ip += *modifiers == 'p' && attr->precise_ip < MAX_PRECISION;
}

static int bad_modifiers(const char *text)
{
	return fail("the modifiers of an event are u, k, h and p, not '%s'", text);
}

/* "PMU/TERMS/MODIFIERS". Returns the modifiers, or NULL. */
static const char *parse_pmu_form(struct named_events *events, char *text)
{
	const char *pmu = strsep(&text, "/"), *terms = strsep(&text, "/");
	__autofree char *name = xasprintf("%s/%s/", pmu, terms);

	if (!text)
		notice("error: the event '%s/%s' must end with '/'", pmu, terms);
	else if (!are_modifiers(text))
		bad_modifiers(text);
	else if (!add_pmu_event(events, name, pmu, terms))
		return text;
	return NULL;
}

/* "NAME:MODIFIERS", or a name that has a colon itself. Returns the modifiers, or NULL. */
static const char *parse_name_form(struct named_events *events, char *text)
{
	char *colon = strrchr(text, ':');
	const char *modifiers = "";

	if (colon) {
		*colon = '\0';
		if (are_modifiers(colon + 1)) {
			modifiers = colon + 1;
		} else if (find_generic_event(text)) {
			bad_modifiers(colon + 1);
			return NULL;
		} else {
			*colon = ':';
		}
	}
	return add_by_name(events, text) ? NULL : modifiers;
}

static int parse_event(struct named_events *events, char *text)
{
	size_t next = events->list.count;
	const char *modifiers;

	if (!*text)
		return fail("the list of events has an empty name");
	modifiers =
		strchr(text, '/') ? parse_pmu_form(events, text) : parse_name_form(events, text);
	if (!modifiers)
		return -1;
	for (; *modifiers && next < events->list.count; next++)
		apply_modifiers(&events->list.items[next], modifiers);
	return 0;
}

int named_events_parse(struct named_events *events, const char *list)
{
	__autofree char *copy = xstrdup(list);
	bool among_terms = false;
	char *start = copy;

	for (char *at = copy; *at; at++) {
		among_terms ^= *at == '/';
		if (*at != ',' || among_terms)
			continue;
		*at = '\0';
		if (parse_event(events, trim(start)))
			return -1;
		start = at + 1;
	}
	return parse_event(events, trim(start));
}

void named_events_free(struct named_events *events)
{
	vec_free_each(&events->list, event, free(event->name));
	tracepoints_free(&events->tracepoints);
}
