/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options of struct input that belong to protocols. Each lists its own in its settings.h. */
#ifndef SPT_TOOLS_CLI_PROTOCOL_OPTIONS_H
#define SPT_TOOLS_CLI_PROTOCOL_OPTIONS_H

#include "lib/flow/protocol.h"

/* clang-format off */
#define PROTOCOL_OPTIONS(OPTION) \
	OPTION("pt", required_argument), PT_OPTIONS(OPTION), \
	OPTION("ntrace", required_argument), NTRACE_OPTIONS(OPTION), \
	OPTION("etm", required_argument), ETM_OPTIONS(OPTION), \
	OPTION("framing", required_argument), OPTION("timeless", no_argument)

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
