/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options of struct input that belong to protocols. Each lists its own in its settings.h. */
#ifndef SPT_TOOLS_CLI_PROTOCOL_OPTIONS_H
#define SPT_TOOLS_CLI_PROTOCOL_OPTIONS_H

#include "lib/flow/protocol.h"

/* clang-format off */
#define SETTING_OPTION(name, argument) { name, argument, NULL, OPTION_OPEN }
#define RAW_STREAM_OPTION(protocol) { protocol, required_argument, NULL, OPTION_OPEN }

#define PROTOCOL_OPTIONS \
	RAW_STREAM_OPTION("pt"), PT_OPTIONS(SETTING_OPTION), \
	RAW_STREAM_OPTION("ntrace"), NTRACE_OPTIONS(SETTING_OPTION), \
	RAW_STREAM_OPTION("etm"), ETM_OPTIONS(SETTING_OPTION), \
	SETTING_OPTION("framing", required_argument), SETTING_OPTION("timeless", no_argument), \
	{ "firmware", required_argument, NULL, 'm' }, \
	{ "firmware-base", required_argument, NULL, OPTION_OPEN }

#define PROTOCOL_HELP \
	"For RISC-V; a switch also takes =yes or =no:\n" \
	"  --ntrace FILE        a raw N-Trace stream; repeatable\n" \
	"  -m, --firmware ELF   machine mode's code, by physical address\n" \
	"  --firmware-base ADDRESS  added to those addresses\n" \
	NTRACE_HELP \
	"For Arm, where CAPTURE may also be a CoreSight snapshot's folder:\n" \
	"  --etm FILE           a raw ETMv4 or ETE stream; repeatable\n" \
	ETM_HELP \
	"For both:\n" \
	"  --framing coresight  the stream is in 16-byte frames; from a trace port,\n" \
	"                       tpiu; from Arm's probe, dstream\n" \
	"  --timeless           ignore timestamps, and decode CPU after CPU\n"
/* clang-format on */

#endif
