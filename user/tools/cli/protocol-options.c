// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "lib/protocol/table.h"
#include "tools/cli/input.h"

/* Returns NULL, or what the value should have been. */
static const char *check_setting(struct setting setting)
{
	const struct protocol *const *protocol = protocols;

	while (!protocol_has_setting(*protocol, setting.name))
		protocol++;
	return (*protocol)->apply(&(struct stream_info){}, setting);
}

int take_protocol_option(struct input *input, int option, const char *name, const char *value)
{
	struct open_request *request = &input->request;
	const char *wanted = NULL;

	switch (option) {
	case OPTION_RAW_STREAM:
		*vec_push(&request->raw_streams) = (struct raw_stream){ name, value };
		break;
	case 'm':
		request->firmware = value;
		break;
	case OPTION_FIRMWARE_BASE:
		input->has_firmware_base = true;
		if (!parse_u64(value, 16, &request->firmware_base))
			wanted = "an address, in hex";
		break;
	default:
		*vec_push(&request->settings) = (struct setting){ name, value };
		wanted = check_setting(*vec_last(&request->settings));
	}
	return wanted ?
		       usage_error(input->command, "--%s takes %s, not '%s'", name, wanted, value) :
		       INPUT_OK;
}
