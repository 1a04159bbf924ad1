/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The packets of gdb's remote protocol, over sockets that only spt and its gdb have. */
#ifndef SPT_TOOLS_GDB_CONNECTION_H
#define SPT_TOOLS_GDB_CONNECTION_H

#include "lib/base/vec.h"

/* The limit on a packet's data, in either direction. */
#define MAX_PACKET_SIZE 0x10000

/* One socket for gdb itself, and one for spt.py. They never make requests at the same time. */
#define NR_SOCKETS 2

struct connection {
	int sockets[NR_SOCKETS];
	int fd; /* the socket that the current request came from */
	bool acknowledges;
	char input[4096];
	size_t taken;
	size_t filled;
	VEC(char) request;
	VEC(char) reply;
};

/* Waits for the next request, and returns its text; or NULL once gdb has gone. */
char *connection_receive(struct connection *connection);
/* Whether gdb has asked to interrupt, or has gone. It does not wait. */
bool connection_is_interrupted(struct connection *connection);
void connection_free(struct connection *connection);

/* These add to the reply. */
void reply_text(struct connection *connection, const char *format, ...) __printf(2, 3);
void reply_hex(struct connection *connection, const void *bytes, size_t size);
void reply_binary(struct connection *connection, const char *bytes, size_t size);
void reply_send(struct connection *connection);

/* Turns pairs of hex digits into a text, in place. */
char *text_from_hex(char *hex);

/* Copies between the standard streams and the socket @fd, until either ends. */
void relay(int fd);

#endif
