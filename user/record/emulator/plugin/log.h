/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The calling thread's log in the channel. Without a recorder, everything is discarded. */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_LOG_H
#define SPT_RECORD_EMULATOR_PLUGIN_LOG_H

#include "record/emulator/channel.h"

/* Returns the channel, or NULL with errno set. */
struct channel *log_attach(int channel_id);
bool log_recorder_listens(void);

/* Claims a new slot and logs @start, its EVENT_START. New threads do this implicitly. */
void log_start(struct event *start);

/* QEMU's callback for the first instruction of a run. @word is the run itself. */
void log_run(unsigned int vcpu, void *word);

/* @event may be NULL for a type that carries nothing. */
void log_event(enum event_type type, struct event *event);
void log_text(enum event_type type, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Has the recorder note the mapping at @address, and returns the part of @executable it covers. */
struct known_code log_new_code(uint64_t address, struct address_range executable, bool may_differ);
/*
 * Call when the process exits; it ends the logs of all threads. QEMU stops reporting code then but
 * lets the other threads run on, so a signal would be logged at an address that does not follow
 * from the log.
 */
void log_end_process(void);
void log_writable_code(uint64_t address);
void log_changed_page(uint64_t page);

#endif
