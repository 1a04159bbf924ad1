/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the logs of all emulated threads from the channel, in the order of their tickets. */
#ifndef SPT_RECORD_EMULATOR_COLLECTOR_H
#define SPT_RECORD_EMULATOR_COLLECTOR_H

#include "record/emulator/thread-trace.h"

struct collector;

struct collector *collector_create(struct channel *channel, struct capture_writer *writer,
				   const struct trace_protocol *protocol, enum timing timing);
/* Takes what the threads have logged so far, and lets those go on that wait for it. */
void collector_drain(struct collector *collector);
/* Makes all that was taken decodable on disk. Returns 0, or -1 if the capture has failed. */
int collector_flush(struct collector *collector);
/* Ends every stream and frees @collector. Returns whether any code has run. */
bool collector_finish(struct collector *collector);

#endif
