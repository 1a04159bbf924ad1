/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * For tests of what lies above the protocols: a trace whose segment is made from a script, over x86
 * code at CODE_ADDRESS. The script's words are these, with addresses as offsets into the code:
 *
 *	>10	the flow is at 0x10: a sync point		1101	branch bits
 *	=10	the target of an indirect branch		!10,20	an interrupt before 0x10, to 0x20
 *	.10	tracing stops before 0x10
 */
#ifndef SPT_SELFTESTS_SCRIPTED_FLOW_H
#define SPT_SELFTESTS_SCRIPTED_FLOW_H

#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/open/open.h"

#define CODE_ADDRESS 0x1000

struct scripted_trace {
	struct open_request request;
	struct protocol protocol;
	struct trace trace;
	char paths[2][32];
	int files[2];
};

static const char *flow_script;

static inline void add_word(struct segment *segment, const char *word)
{
	char *end;
	u64 address = CODE_ADDRESS + strtoull(word + 1, &end, 16);
	struct control_event *control;

	if (*word == '=')
		segment_add_target(segment, 0, address);
	for (const char *bit = word; *bit == '0' || *bit == '1'; bit++)
		segment_add_bits(segment, *bit == '1', 1);
	if (!strchr(">!.", *word))
		return;
	control = segment_add_control(segment, 0, *word == '>' ? CONTROL_SYNC : CONTROL_INTERRUPT,
				      MODE_X86_64);
	control->has_ip = true;
	control->ip = address;
	control->disables = *word == '.';
	control->has_target = *word == '!';
	control->target = *word == '!' ? CODE_ADDRESS + strtoull(end + 1, NULL, 16) : 0;
}

static inline void parse_script(struct span span, size_t until, struct segment *segment)
{
	segment_clear(segment);
	segment->rules = RULES_TNT;
	for (const char *word = flow_script; word; word = strchr(word, ' '), word += !!word)
		add_word(segment, word);
	segment_add_control(segment, 0, CONTROL_END, MODE_X86_64);
}

/* Takes a zeroed @scripted. The stream is one of Intel PT's sync points, which nothing parses. */
static inline int scripted_open(struct scripted_trace *scripted, const char *code, size_t size,
				const char *script)
{
	static const char sync[] =
		"\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x23";

	for (int i = 0; i < 2; i++) {
		scripted->files[i] = memfd_create("scripted", 0);
		sprintf(scripted->paths[i], "/proc/self/fd/%d%s", scripted->files[i],
			i ? "@1000" : "");
	}
	write_all(scripted->files[0], sync, sizeof(sync) - 1);
	write_all(scripted->files[1], code, size);
	scripted->request = (struct open_request){};
	open_request_set(&scripted->request, "pt", scripted->paths[0]);
	open_request_set(&scripted->request, "raw", scripted->paths[1]);
	trace_init(&scripted->trace);
	if (trace_open(&scripted->trace, &scripted->request))
		return -1;
	scripted->protocol = *scripted->trace.protocols[0];
	scripted->protocol.parse = parse_script;
	scripted->protocol.find_bit = NULL;
	scripted->protocol.may_defer = NULL;
	scripted->trace.protocols[0] = &scripted->protocol;
	flow_script = script;
	return 0;
}

static inline void scripted_close(struct scripted_trace *scripted)
{
	trace_free(&scripted->trace);
	open_request_free(&scripted->request);
	close(scripted->files[0]);
	close(scripted->files[1]);
}

#endif
