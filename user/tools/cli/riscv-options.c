// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "tools/cli/input.h"
#include "lib/protocol/ntrace/ntrace.h"

int take_riscv_option(struct input *input, int option, const char *name, const char *value)
{
	struct riscv_arguments *arguments = &input->riscv;
	const char *wanted = NULL;

	switch (option) {
	case OPTION_NTRACE:
		*vec_push(&arguments->streams) = value;
		break;
	case 'm':
		arguments->firmware = value;
		break;
	case OPTION_FIRMWARE_BASE:
		arguments->has_firmware_base = true;
		if (!parse_u64(value, 16, &arguments->firmware_base))
			wanted = "an address, in hex";
		break;
	default:
		*vec_push(&arguments->settings) = (struct setting){ name, value };
		wanted = ntrace_protocol.apply(&(struct stream_info){},
					       *vec_last(&arguments->settings));
	}
	return wanted ?
		       usage_error(input->command, "--%s takes %s, not '%s'", name, wanted, value) :
		       INPUT_OK;
}

int add_riscv_arguments(struct input *input)
{
	const struct riscv_arguments *arguments = &input->riscv;
	struct capture *capture = &input->trace.capture;

	vec_for_each(file, &arguments->streams) {
		if (capture_read_raw(capture, *file, ntrace_protocol.name))
			return -1;
		ntrace_assume_settings(vec_last(&capture->streams));
	}
	vec_for_each(stream, &capture->streams) {
		if (strcasecmp(stream->info.protocol, ntrace_protocol.name) != 0)
			continue;
		stream->unsure |= arguments->settings.count != 0;
		vec_for_each(setting, &arguments->settings)
			ntrace_protocol.apply(&stream->info, *setting);
	}
	if (!arguments->firmware)
		return 0;
	return image_add_firmware(&input->trace.image, arguments->firmware,
				  arguments->firmware_base);
}

void riscv_arguments_free(struct riscv_arguments *arguments)
{
	vec_free(&arguments->streams);
	vec_free(&arguments->settings);
}
