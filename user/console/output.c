// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <unistd.h>

#include "console/output.h"
#include "console/terminal.h"
#include "lib/base/file.h"
#include "lib/base/message.h"

char output_buffer[OUTPUT_BUFFER_SIZE + MAX_LINE_SIZE];
char *output_end = output_buffer;

void output_flush(void)
{
	if (output_end != output_buffer)
		terminal_begin_results();
	if (write_all(STDOUT_FILENO, output_buffer, output_end - output_buffer))
		die("cannot write to standard output: %m");
	output_end = output_buffer;
}

void flush_results(void)
{
	output_flush();
}
