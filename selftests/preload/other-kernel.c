// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * For LD_PRELOAD. perf_event_open() refuses PERF_FORMAT_LOST, as it did before Linux 6.0, and the
 * list of CPUs that are online comes from the file "online" if there is one.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NR_ARGUMENTS 6

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	void *words[NR_ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < NR_ARGUMENTS; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);
	if (number == SYS_perf_event_open &&
	    ((struct perf_event_attr *)words[0])->read_format & PERF_FORMAT_LOST) {
		errno = EINVAL;
		return -1;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

FILE *fopen(const char *path, const char *mode)
{
	FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");

	if (!strcmp(path, "/sys/devices/system/cpu/online") && !access("online", R_OK))
		path = "online";
	return real(path, mode);
}
