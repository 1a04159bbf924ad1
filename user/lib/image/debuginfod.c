// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/image/debug-info.h"

/*
 * libdebuginfod brings curl and some thirty libraries, which take longer to load than most commands
 * take to run. So it is loaded when it is first needed.
 */
#define CALL(function, ...) ((typeof(&(function)))dlsym(library, #function))(__VA_ARGS__)

static void *library;
static debuginfod_client *client; /* kept, so that its connections are reused */
static bool is_allowed, has_complained;

void debuginfod_allow(void)
{
	is_allowed = true;
}

bool debuginfod_has_servers(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "";

	return urls[strspn(urls, " ")];
}

static int show_progress(debuginfod_client *unused, long done, long total)
{
	if (done >= 0 && total > 0)
		progress_show("downloading debugging information", done, total);
	return 0;
}

static bool start_client(void)
{
	if (!is_allowed || !debuginfod_has_servers())
		return false;
	if (client)
		return true;
	library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
	client = library ? CALL(debuginfod_begin) : NULL;
	if (client) {
		CALL(debuginfod_set_progressfn, client, show_progress);
		return true;
	}
	notice("cannot use " DEBUGINFOD_URLS_ENV_VAR ": %s; install libdebuginfod",
	       dlerror() ?: "its client does not start");
	is_allowed = false;
	return false;
}

/* Takes what a query has returned: a descriptor, or a negative errno. */
static char *conclude(const char *name, int result, char *path)
{
	progress_clear();
	if (result >= 0) {
		close(result);
		return path;
	}
	if (result != -ENOENT && !has_complained)
		notice("cannot fetch the debugging information of %s: %s; check " DEBUGINFOD_URLS_ENV_VAR
		       ", or clear it",
		       name, strerror(-result));
	has_complained |= result != -ENOENT;
	/* After a timeout, stop asking, or every library would wait for it again. */
	is_allowed = result != -ETIME;
	return NULL;
}

char *debuginfod_debug_file(const char *name, const char *build_id)
{
	char *path = NULL;
	int result;

	if (!start_client())
		return NULL;
	result = CALL(debuginfod_find_debuginfo, client, (const u8 *)build_id, 0, &path);
	return conclude(name, result, path);
}

char *debuginfod_source(const char *name, const char *build_id, const char *path)
{
	char *cached = NULL;
	int result;

	if (*path != '/' || !start_client())
		return NULL;
	result = CALL(debuginfod_find_source, client, (const u8 *)build_id, 0, path, &cached);
	return conclude(name, result, cached);
}
