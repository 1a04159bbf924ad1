// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "lib/base/file.h"
#include "tools/gdb/connection.h"

#define INTERRUPT '\003'
#define ESCAPE	  '}'

static int next_byte(struct connection *connection)
{
	if (connection->taken == connection->filled) {
		ssize_t size = TEMP_FAILURE_RETRY(
			read(connection->fd, connection->input, sizeof(connection->input)));

		if (size <= 0)
			return EOF;
		connection->taken = 0;
		connection->filled = size;
	}
	return (u8)connection->input[connection->taken++];
}

static void send_bytes(const struct connection *connection, const char *bytes, size_t size)
{
	/* If gdb has gone, the next read says so. */
	for (ssize_t sent = 0; size && sent >= 0; bytes += sent, size -= sent)
		sent = TEMP_FAILURE_RETRY(send(connection->fd, bytes, size, MSG_NOSIGNAL));
}

static void wait_for_request(struct connection *connection)
{
	struct pollfd sockets[NR_SOCKETS] = { { connection->sockets[0], .events = POLLIN },
					      { connection->sockets[1], .events = POLLIN } };

	TEMP_FAILURE_RETRY(poll(sockets, NR_SOCKETS, -1));
	connection->fd = sockets[!sockets[0].revents].fd;
}

/* A socket is reliable, so gdb's checksums and acknowledgements are ignored. */
char *connection_receive(struct connection *connection)
{
	int byte;

	do {
		if (connection->taken == connection->filled)
			wait_for_request(connection);
		byte = next_byte(connection);
		if (byte == EOF)
			return NULL;
	} while (byte != '$');
	connection->request.count = 0;
	while ((byte = next_byte(connection)) != '#' && byte != EOF)
		*vec_push(&connection->request) = (char)byte;
	*vec_push(&connection->request) = '\0';
	next_byte(connection);
	if (next_byte(connection) == EOF)
		return NULL;
	/* gdb begins each connection with this. */
	connection->acknowledges |= !strncmp(connection->request.items, "qSupported", 10);
	if (connection->acknowledges)
		send_bytes(connection, "+", 1);
	return connection->request.items;
}

bool connection_is_interrupted(struct connection *connection)
{
	struct pollfd waiting = { connection->fd, .events = POLLIN };

	while (connection->taken < connection->filled || poll(&waiting, 1, 0) > 0) {
		int byte = next_byte(connection);

		if (byte == INTERRUPT || byte == EOF)
			return true;
	}
	return false;
}

void connection_free(struct connection *connection)
{
	vec_free(&connection->request);
	vec_free(&connection->reply);
}

static void reply_byte(struct connection *connection, char byte)
{
	if (!connection->reply.count)
		*vec_push(&connection->reply) = '$';
	*vec_push(&connection->reply) = byte;
}

void reply_text(struct connection *connection, const char *format, ...)
{
	__autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	reply_binary(connection, text, strlen(text));
}

static void reply_digits(struct connection *connection, u8 byte)
{
	reply_byte(connection, "0123456789abcdef"[byte >> 4]);
	reply_byte(connection, "0123456789abcdef"[byte & 15]);
}

void reply_hex(struct connection *connection, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		reply_digits(connection, ((const u8 *)bytes)[i]);
}

void reply_binary(struct connection *connection, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		bool is_special = bytes[i] && strchr("$#*}", bytes[i]);

		if (is_special)
			reply_byte(connection, ESCAPE);
		reply_byte(connection, (char)(is_special ? bytes[i] ^ 0x20 : bytes[i]));
	}
}

void reply_send(struct connection *connection)
{
	u8 sum = 0;

	for (size_t i = 1; i < connection->reply.count; i++)
		sum += connection->reply.items[i];
	reply_byte(connection, '#');
	reply_digits(connection, sum);
	send_bytes(connection, connection->reply.items, connection->reply.count);
	connection->reply.count = 0;
}

char *text_from_hex(char *hex)
{
	size_t size = 0;

	for (const char *at = hex; isxdigit((u8)at[0]) && isxdigit((u8)at[1]); at += 2)
		hex[size++] = (char)strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16);
	hex[size] = '\0';
	return hex;
}

void relay(int fd)
{
	struct pollfd ends[] = { { STDIN_FILENO, .events = POLLIN }, { fd, .events = POLLIN } };
	char bytes[16 * KIB];

	while (TEMP_FAILURE_RETRY(poll(ends, ARRAY_SIZE(ends), -1)) > 0) {
		bool is_request = ends[0].revents;
		ssize_t size = read(is_request ? STDIN_FILENO : fd, bytes, sizeof(bytes));

		if (size <= 0 || write_all(is_request ? fd : STDOUT_FILENO, bytes, size))
			return;
	}
}
