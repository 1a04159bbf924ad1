// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Distinguishes the user's own source from that of language and system libraries. */
#include "lib/base/text.h"
#include "lib/image/source-lines.h"

/* Where compilers and package managers keep the sources that they build into a program. */
static const char *const library_sources[] = {
	"/usr/include/*",      "/usr/local/include/*", "/usr/lib*",	  "/usr/share/*",
	"*/include/c++/*",     "*/lib/gcc/*",	       "*/lib/clang/*",	  "/rustc/*",
	"/rust/deps/*",	       "/usr/src/rustc-*",     "*/lib/rustlib/*", "*/cargo/registry/*",
	"*/.cargo/registry/*", "/usr/local/go/*",      "*/pkg/mod/*@*",	  NULL,
};

/* Compilers give line 0 to code that they have merged, and "<...>" to what has no source. */
static bool is_own(struct source_spot spot)
{
	__autofree char *path = spot.path && spot.line > 0 ? source_full_path(spot) : NULL;

	return path && *basename(path) != '<' && !matches_any(library_sources, path);
}

/* Only libraries count as the system's. A program is the user's wherever it is installed. */
static bool is_system_library(const struct code_file *file)
{
	return is_from_distribution(file->path) &&
	       (*file->path == '[' || strstr(basename(file->path), ".so"));
}

int own_frame_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		 struct source_frame *frame)
{
	struct source_row row = is_system_library(file) ? (struct source_row){} :
							  source_row_at(lines, file, offset);
	const struct source_unit *unit = row.unit;
	struct source_spot spot = row.spot;
	const struct source_scope *scope;

	if (!unit)
		return -1;
	scope = source_unit_scope(unit, row.address);
	for (int index = 0;; index++) {
		bool is_inlined = scope && scope->caller;

		if (is_own(spot)) {
			*frame = (struct source_frame){ source_short_path(spot), spot.line,
							is_inlined ?
								source_scope_name(lines, scope) :
								NULL };
			return index;
		}
		if (!is_inlined)
			return -1;
		spot = (struct source_spot){ scope->path, unit->directory, scope->line };
		scope = &unit->scopes.items[scope->caller - 1];
	}
}
