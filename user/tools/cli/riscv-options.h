/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options of struct input that only RISC-V traces need. */
#ifndef SPT_TOOLS_CLI_RISCV_OPTIONS_H
#define SPT_TOOLS_CLI_RISCV_OPTIONS_H

#include "lib/flow/protocol.h"

/* clang-format off */
#define RISCV_OPTIONS \
	{ "ntrace", required_argument, NULL, OPTION_NTRACE }, \
	{ "firmware", required_argument, NULL, 'm' }, \
	{ "firmware-base", required_argument, NULL, OPTION_FIRMWARE_BASE }, \
	{ "dialect", required_argument, NULL, OPTION_SETTING }, \
	{ "src-bits", required_argument, NULL, OPTION_SETTING }, \
	{ "framing", required_argument, NULL, OPTION_SETTING }, \
	{ "implicit-return", optional_argument, NULL, OPTION_SETTING }, \
	{ "sequential-jumps", optional_argument, NULL, OPTION_SETTING }, \
	{ "extend-addresses", optional_argument, NULL, OPTION_SETTING }, \
	{ "context-is-tid", optional_argument, NULL, OPTION_SETTING }, \
	{ "isa", required_argument, NULL, OPTION_SETTING }, \
	{ "jump-table", required_argument, NULL, OPTION_SETTING }, \
	{ "timeless", no_argument, NULL, OPTION_SETTING }

#define RISCV_HELP \
	"For RISC-V; a switch also takes =yes or =no:\n" \
	"  --ntrace FILE        a raw N-Trace stream; repeatable\n" \
	"  -m, --firmware ELF   machine mode's code, by physical address\n" \
	"  --firmware-base ADDRESS  added to those addresses\n" \
	"  --dialect sifive     SiFive's messages from before N-Trace 1.0\n" \
	"  --src-bits N         the width of SRC, which tells harts apart\n" \
	"  --framing coresight  the stream is in 16-byte frames\n" \
	"  --extend-addresses   the encoder left out an address's high ones\n" \
	"  --implicit-return    it may leave out returns (on for a raw stream)\n" \
	"  --sequential-jumps   it may leave out jumps to a constant (likewise)\n" \
	"  --context-is-tid     scontext holds the running thread's id\n" \
	"  --isa NAME           such as rv32imc_zcmp, for code that is not ELF\n" \
	"  --jump-table ADDRESS Zcmt's table, likewise\n" \
	"  --timeless           ignore timestamps, and decode hart after hart\n"
/* clang-format on */

struct input;

/* @name is that of a long option. Returns INPUT_OK or an exit status. */
int take_riscv_option(struct input *input, int option, const char *name, const char *value);

#endif
