// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/image/debug-info.h"
#include "lib/image/source-lines.h"
#include "tools/views/views.h"

/* Every program spends a little in the C library's static functions. */
#define LEAST_PERCENT 20

static const char *remedy_for(const struct code_file *file)
{
	if (debuginfod_has_servers())
		return "no server in DEBUGINFOD_URLS gave them; install its debug package, or keep its debug file beside it";
	if (is_from_distribution(file->path))
		return "install its debug package, or set DEBUGINFOD_URLS to your distribution's debuginfod server";
	return "do not strip it, keep its debug file beside it, or set DEBUGINFOD_URLS to a server that has that";
}

void mention_missing_symbols(const struct functions *functions)
{
	const struct code_file *worst = NULL;
	u64 all = 0, unnamed = 0, most = 0;
	__autofree char *build_id = NULL;
	__autotable struct table by_file = {};

	vec_for_each(each, &functions->all) {
		const struct function *function = *each;
		void **sum;

		all += function->self.instructions;
		if (function->place.named)
			continue;
		unnamed += function->self.instructions;
		sum = table_slot(&by_file, &function->file, sizeof(void *));
		*sum = (void *)((size_t)*sum + function->self.instructions);
		if ((size_t)*sum > most) {
			most = (size_t)*sum;
			worst = function->file;
		}
	}
	if (!worst || mul_div(unnamed, 100, all) < LEAST_PERCENT)
		return;
	/* Without a build ID it is raw code or a JIT compiler's, which no package or server has. */
	build_id = build_id_of(worst->bytes.data, worst->bytes.size);
	if (build_id && !worst->debug_file)
		notice("%llu%% of the instructions are in functions without symbols, most in %s; %s",
		       mul_div(unnamed, 100, all), worst->path, remedy_for(worst));
}
