// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "lib/open/open.h"
#include "lib/protocol/table.h"

/* Addresses are hex, as /proc/PID/maps prints them. A file's own name may have an '@' in it. */
static bool add_code(struct open_request *request, const char *argument, bool raw)
{
	struct code_source *code = vec_push(&request->code);
	char *at;

	*code = (struct code_source){ .path = xstrdup(argument), .raw = raw };
	at = strrchr(code->path, '@');
	if (!at || (!raw && !access(argument, F_OK)))
		return !raw;
	*at++ = '\0';
	if (!parse_u64(at + (!raw && *at == '-'), 16, &code->address))
		return false;
	if (*at == '-')
		code->address = -code->address;
	return true;
}

static bool add_elf(struct open_request *request, const char *value)
{
	return add_code(request, value, false);
}

static bool add_raw(struct open_request *request, const char *value)
{
	return add_code(request, value, true);
}

static bool add_sideband(struct open_request *request, const char *value)
{
	*vec_push(&request->sidebands) = value;
	return true;
}

static bool add_filter(struct open_request *request, const char *value)
{
	u64 ends[2];

	if (!parse_list(value, "-", 16, U64_MAX, 2, 2, ends) || ends[0] > ends[1])
		return false;
	*vec_push(&request->filters) = (struct address_filter){ NULL, ends[0], ends[1] };
	return true;
}

static bool set_dump(struct open_request *request, const char *value)
{
	return parse_u64(value, 10, &request->log_dump) && request->log_dump;
}

static bool set_firmware_base(struct open_request *request, const char *value)
{
	return parse_u64(value, 16, &request->firmware_base);
}

static const struct open_option {
	const char *name;
	const char *takes;
	bool (*set)(struct open_request *request, const char *value);
	size_t path; /* without @set, the offset of the member that takes the value */
} options[] = {
	{ "log", "a file", .path = offsetof(struct open_request, log) },
	{ "symfs", "a directory", .path = offsetof(struct open_request, symfs) },
	{ "vmlinux", "a file", .path = offsetof(struct open_request, kernel.vmlinux) },
	{ "kallsyms", "a file", .path = offsetof(struct open_request, kernel.kallsyms) },
	{ "firmware", "a file", .path = offsetof(struct open_request, firmware) },
	{ "firmware-base", "an address, in hex", .set = set_firmware_base },
	{ "dump", "a number that counts from 1", .set = set_dump },
	{ "sideband", "a file", .set = add_sideband },
	{ "elf", "FILE or FILE@BIAS, in hex", .set = add_elf },
	{ "raw", "FILE@ADDRESS, in hex", .set = add_raw },
	{ "ip-filter", "FIRST-LAST, in hex", .set = add_filter },
};

static const struct open_option *find_option(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (!strcmp(options[i].name, name))
			return &options[i];
	return NULL;
}

static const struct protocol *protocol_with_setting(const char *name)
{
	const struct protocol *const *protocol = protocols;

	while (*protocol && !protocol_has_setting(*protocol, name))
		protocol++;
	return *protocol;
}

bool is_open_option(const char *name)
{
	return find_option(name) || protocol_with_setting(name) || protocol_named(name);
}

const char *open_request_set(struct open_request *request, const char *name, const char *value)
{
	const struct protocol *protocol = protocol_with_setting(name);
	const struct open_option *option = find_option(name);

	if (protocol) {
		*vec_push(&request->settings) = (struct setting){ name, value ?: "yes" };
		return protocol->apply(&(struct stream_info){}, *vec_last(&request->settings));
	}
	if (!value)
		return option ? option->takes : "a file";
	if (!option)
		*vec_push(&request->raw_streams) = (struct raw_stream){ name, value };
	else if (!option->set)
		*(const char **)((char *)request + option->path) = value;
	else if (!option->set(request, value))
		return option->takes;
	return NULL;
}
