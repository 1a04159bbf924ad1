// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "tools/cli/input.h"
#include "lib/protocol/ntrace/ntrace.h"

int take_riscv_option(struct input *input, int option, const char *name, const char *value)
{
	struct open_request *request = &input->request;
	const char *wanted = NULL;

	switch (option) {
	case OPTION_NTRACE:
		*vec_push(&request->raw_streams) =
			(struct raw_stream){ ntrace_protocol.name, value };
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
		wanted = ntrace_protocol.apply(&(struct stream_info){},
					       *vec_last(&request->settings));
	}
	return wanted ?
		       usage_error(input->command, "--%s takes %s, not '%s'", name, wanted, value) :
		       INPUT_OK;
}
