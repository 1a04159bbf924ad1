/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the logs of all emulated threads from the channel, merged by event sequence number. */
#ifndef SPT_RECORD_EMULATOR_COLLECTOR_H
#define SPT_RECORD_EMULATOR_COLLECTOR_H

#include "record/emulator/thread-trace.h"

struct collector;

struct collector *collector_create(struct channel *channel, struct capture_writer *writer,
				   const struct trace_protocol *protocol, enum timing timing);
/* Consumes what the threads have logged so far, and wakes those that were waiting for that. */
void collector_drain(struct collector *collector);
/* Writes out all that was consumed, so that it decodes. Returns -1 if the capture has failed. */
int collector_flush(struct collector *collector);
/* Ends every stream and frees @collector. Returns whether any code has run. */
bool collector_finish(struct collector *collector);

#endif
