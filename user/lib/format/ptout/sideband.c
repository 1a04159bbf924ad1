// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/image/unverified.h"
#include "lib/format/ptout/processes.h"
#include "lib/format/ptout/ptout.h"

#define BLANKS		 " \t"
#define MAX_SECONDS	 U32_MAX
#define MAX_SHOWN_FAULTS 3

static bool parse_time(char *text, u64 *time)
{
	const char *whole = strsep(&text, ".");
	u64 unit = NSEC_PER_SEC;

	if (!parse_u64(whole, 10, time) || *time > MAX_SECONDS)
		return false;
	*time *= unit;
	for (; text && isdigit((u8)*text); text++) {
		unit /= 10;
		*time += (*text - '0') * unit;
	}
	return !text || !*text;
}

/*
 * simple-pt's own decoder reads this decimal column as hex, so users have converted some files to
 * hex. The value is a multiple of the page size, which tells the two apart.
 */
static bool parse_decimal_pages(const char *text, u64 *value)
{
	bool decimal = parse_u64(text, 0, value);
	u64 hex;

	if ((decimal && !(*value % PTOUT_PAGE_SIZE)) || !parse_u64(text, 16, &hex) ||
	    hex % PTOUT_PAGE_SIZE)
		return decimal;
	*value = hex;
	return true;
}

/* The old format has no length, so the path comes here instead. */
static bool starts_with_length(const char *text)
{
	size_t digits = strspn(text, "0123456789abcdefABCDEFxX");

	return isxdigit((u8)text[0]) && (!text[digits] || isblank((u8)text[digits]));
}

static const char *parse_mapping(struct sideband_event *event, char *time, char *line)
{
	const char *offset, *length = "0";

	if (!parse_time(time, &event->time))
		return "it starts with neither 'meta' nor a time in seconds";
	if (!parse_u64(next_word(&line), 10, &event->pid) || event->pid > U32_MAX)
		return "the pid is not a decimal number";
	if (!parse_u64(next_word(&line), 16, &event->page_table))
		return "the cr3 is not a hex number";
	if (!parse_u64(next_word(&line), 16, &event->address))
		return "the address is not a hex number";
	offset = next_word(&line);
	if (starts_with_length(line + strspn(line, BLANKS)))
		length = next_word(&line);
	/* Lines with and without a time come from different sources, which use different bases. */
	if (event->time ? !parse_decimal_pages(offset, &event->offset) :
			  !parse_u64(offset, 16, &event->offset))
		return event->time ? "the offset is not a decimal number" :
				     "the offset is not a hex number";
	if (event->time ? !parse_u64(length, 16, &event->length) :
			  !parse_decimal_pages(length, &event->length))
		return event->time ? "the length is not a hex number" :
				     "the length is not a decimal number";
	if (event->address + event->length < event->address)
		return "the mapping ends past the last address";
	event->tid = event->pid;
	event->path = line + strspn(line, BLANKS);
	return *event->path ? NULL : "the path is missing";
}

static bool take_number(char **line, u64 most, u64 *value)
{
	u64 number;

	if (!parse_u64(next_word(line), 0, &number) || number > most)
		return false;
	*value = number;
	return true;
}

static bool take_ratio(struct pt_settings *settings, char *line)
{
	u64 eax, ebx;

	if (!take_number(&line, U32_MAX, &eax) || !take_number(&line, U32_MAX, &ebx))
		return false;
	settings->tsc_ratio_eax = eax;
	settings->tsc_ratio_ebx = ebx;
	return true;
}

static const char *parse_meta(struct ptout_sideband *sideband, char *line)
{
	struct pt_settings *settings = &sideband->settings;
	const struct {
		const char *key;
		u64 *value;
	} bytes[] = {
		{ "family", &settings->family },
		{ "model", &settings->model },
		{ "stepping", &settings->stepping },
		{ "nom_freq", &settings->nom_freq },
	};
	const char *key = next_word(&line);
	u64 frequency;

	for (size_t i = 0; i < ARRAY_SIZE(bytes); i++)
		if (!strcasecmp(key, bytes[i].key))
			return take_number(&line, 255, bytes[i].value) ?
				       NULL :
				       "the value is not a number up to 255";
	if (!strcasecmp(key, "tsc_ratio"))
		return take_ratio(settings, line) ? NULL : "tsc_ratio takes two numbers, EAX EBX";
	if (!strcasecmp(key, "mtc_freq")) {
		if (!take_number(&line, 16, &frequency))
			return "mtc_freq takes the hardware's value plus one, from 0 to 16";
		settings->mtc_freq = (s64)frequency - 1;
		return NULL;
	}
	sideband->unknown_keys++;
	return NULL;
}

const char *ptout_parse_line(struct ptout_sideband *sideband, char *line)
{
	struct sideband_event event = { .kind = SIDEBAND_MMAP };
	char *first = next_word(&line);
	const char *fault;

	if (!strcasecmp(first, "meta"))
		return parse_meta(sideband, line);
	fault = parse_mapping(&event, first, line);
	if (!fault)
		*vec_push(&sideband->mappings) = event;
	return fault;
}

/* sptsideband.py misspells the TSC ratio's label, so read the ratio from ptfeature's output. */
static void read_cpuid(struct pt_settings *settings, const char *sideband)
{
	static const char label[] = "TSC ratio:";
	int stem = (int)(strlen(sideband) - strlen(PTOUT_SIDEBAND_SUFFIX));
	__autofree char *path = xasprintf("%.*s" PTOUT_CPUID_SUFFIX, stem, sideband);
	struct lines lines;
	char *line;

	if (access(path, F_OK) || lines_open_up_to(&lines, path, MAX_TEXT_FILE_SIZE))
		return;
	while ((line = lines_next(&lines)))
		if (!strncasecmp(line, label, strlen(label)))
			take_ratio(settings, line + strlen(label));
	free(lines.text);
}

/*
 * The files may have been moved or renamed, and a later trace may have taken their place. So the
 * copy that came with the sideband is preferred to the one that it names.
 */
static void use_own_vdso(struct ptout_sideband *sideband, size_t first, const char *copy)
{
	for (size_t i = first; i < sideband->mappings.count; i++)
		if (has_suffix(sideband->mappings.items[i].path, PTOUT_VDSO_SUFFIX))
			sideband->mappings.items[i].code = copy;
}

static int read_file(struct ptout_sideband *sideband, struct capture *capture, const char *path)
{
	size_t good = 0, bad = 0, first = sideband->mappings.count;
	struct lines lines;
	char *line;

	if (lines_open_up_to(&lines, path, MAX_TEXT_FILE_SIZE))
		return -1;
	capture_own(capture, lines.text);
	if (!sideband->settings.tsc_ratio_ebx && has_suffix(path, PTOUT_SIDEBAND_SUFFIX))
		read_cpuid(&sideband->settings, path);
	sideband->unknown_keys = 0;
	while ((line = lines_next(&lines))) {
		const char *fault = ptout_parse_line(sideband, line);

		good += !fault;
		if (fault && bad++ < MAX_SHOWN_FAULTS)
			notice("error: %s:%zu: %s", path, lines.number, fault);
	}
	use_own_vdso(sideband, first, capture_own(capture, ptout_vdso_beside(path)));
	if (!bad && !good)
		notice("warning: %s is empty, so it names no code; copy it again, or give --elf",
		       path);
	if (bad && !good)
		return fail(
			"%s is not a sideband of simple-pt; name the file that sptcmd wrote, such as " PTOUT_DEFAULT_PREFIX
				PTOUT_SIDEBAND_SUFFIX,
			path);
	if (bad) {
		notice("error: %s: skipped %zu bad line%s; each must be 'meta KEY VALUE' or 'TIME PID CR3 ADDRESS OFFSET LENGTH PATH'",
		       path, bad, plural(bad));
		capture->damaged = true;
	}
	if (sideband->unknown_keys)
		notice("%s: skipped %zu meta line%s with unknown keys", path,
		       sideband->unknown_keys, plural(sideband->unknown_keys));
	return 0;
}

/* Takes over those of the processor's and the clock's settings that @given knows. */
static void take_over(struct pt_settings *info, const struct pt_settings *given)
{
	if (given->family) {
		info->family = given->family;
		info->model = given->model;
		info->stepping = given->stepping;
	}
	if (given->mtc_freq >= 0)
		info->mtc_freq = given->mtc_freq;
	info->tsc_ratio_ebx = given->tsc_ratio_ebx ?: info->tsc_ratio_ebx;
	info->tsc_ratio_eax = given->tsc_ratio_eax ?: info->tsc_ratio_eax;
	info->nom_freq = given->nom_freq ?: info->nom_freq;
}

int ptout_read_sidebands(struct capture *capture, const char *const *paths, size_t count,
			 const char *symfs)
{
	__cleanup(ptout_sideband_free) struct ptout_sideband sideband = {
		.name = paths[0],
		.settings.mtc_freq = -1,
	};

	for (size_t i = 0; i < count; i++)
		if (read_file(&sideband, capture, paths[i]))
			return -1;
	vec_for_each(stream, &capture->streams)
		take_over(&stream->info.pt, &sideband.settings);
	ptout_find_code(&sideband, capture, symfs);
	ptout_add_processes(capture, &sideband);
	warn_of_rebuilt_code(capture, paths[0]);
	return 0;
}
