/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What must be known of an N-Trace stream: in memory, in a manifest, and as options. */
#ifndef SPT_LIB_PROTOCOL_NTRACE_SETTINGS_H
#define SPT_LIB_PROTOCOL_NTRACE_SETTINGS_H

#include "lib/base/util.h"

struct ntrace_settings {
	const char *dialect; /* "sifive" for that maker's encoders before 1.0 */
	u64 xlen;	     /* 32 or 64 */
	u64 src_bits;
	/* Each of these is 1 if the encoder had that on. */
	u64 timestamps;
	u64 implicit_return;
	u64 sequential_jumps;
	u64 extend_addresses;
	u64 context_is_tid; /* scontext holds the id of the running thread */
	/* Not stored: from the code's ELF files, or from the user. */
	bool zcm;	/* the hart has Zcmp or Zcmt */
	u64 jump_table; /* Zcmt's */
};

/* clang-format off */
#define NTRACE_FIELDS(MAY) \
	MAY(ntrace, dialect, TEXT), MAY(ntrace, xlen, DECIMAL), MAY(ntrace, src_bits, DECIMAL), \
	MAY(ntrace, timestamps, DECIMAL), MAY(ntrace, implicit_return, DECIMAL), \
	MAY(ntrace, sequential_jumps, DECIMAL), MAY(ntrace, extend_addresses, DECIMAL), \
	MAY(ntrace, context_is_tid, DECIMAL)

#define NTRACE_OPTIONS(OPTION) \
	OPTION("dialect", required_argument), OPTION("src-bits", required_argument), \
	OPTION("implicit-return", optional_argument), OPTION("sequential-jumps", optional_argument), \
	OPTION("extend-addresses", optional_argument), OPTION("context-is-tid", optional_argument), \
	OPTION("isa", required_argument), OPTION("jump-table", required_argument)

#define NTRACE_HELP \
	"  --dialect sifive     SiFive's messages from before N-Trace 1.0\n" \
	"  --src-bits N         the width of SRC, which tells harts apart\n" \
	"  --extend-addresses   the encoder left out an address's high ones\n" \
	"  --implicit-return    it may leave out returns (on for a raw stream)\n" \
	"  --sequential-jumps   it may leave out jumps to a constant (likewise)\n" \
	"  --context-is-tid     scontext holds the running thread's id\n" \
	"  --isa NAME           such as rv32imc_zcmp, for code that is not ELF\n" \
	"  --jump-table ADDRESS Zcmt's table, likewise\n"
/* clang-format on */

#endif
