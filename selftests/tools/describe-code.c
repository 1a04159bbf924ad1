// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * describe-code FILE [BIAS]: reads addresses in hex, and says once for each what spt knows of it.
 * Those outside the file's code are passed over. The fields of a line are parted by tabs:
 *
 *   the file's own address; the shown name; the linker's names; PATH:LINE[<tab>INLINED<tab>PATH:LINE]...
 */
#include <fcntl.h>

#include "lib/base/message.h"
#include "lib/image/source-lines.h"

static void describe(struct source_lines *lines, struct code_file *file, u64 address, u64 offset)
{
	const struct symbol *symbol = code_file_symbol(file, offset);
	struct source_stack stack = {};

	printf("0x%llx\t%s\t", address, symbol == &file->whole ? "??" : symbol->name);
	for (u32 i = 0; i < symbol->nr_linker_names; i++)
		printf("%s%s", i ? "|" : "", symbol->linker_names[i]);
	source_stack_at(lines, file, offset, &stack);
	vec_for_each(frame, &stack.frames) {
		printf("\t%s:%d", frame->path, frame->number);
		if (frame->inlined)
			printf("\t%s", frame->inlined);
	}
	putchar('\n');
	vec_free(&stack.frames);
}

int main(int argc, char **argv)
{
	struct code_file *file = argc > 1 ? code_file_open(AT_FDCWD, argv[1], 0, argv[1]) : NULL;
	u64 bias = argc > 2 ? strtoull(argv[2], NULL, 0) : 0;
	struct load_segments segments = {};
	struct source_lines lines = {};
	__autofree bool *seen = NULL;
	char line[64];

	if (!file || code_file_segments(file, &segments))
		die("usage: describe-code ELF-FILE [BIAS]");
	seen = xcalloc(file->bytes.size, sizeof(*seen));
	while (fgets_unlocked(line, sizeof(line), stdin)) {
		u64 address = strtoull(line, NULL, 16) - bias;

		vec_for_each(segment, &segments.list) {
			u64 offset = address - segment->address + segment->offset;

			if (!segment->executable || address - segment->address >= segment->size ||
			    offset >= file->bytes.size || seen[offset])
				continue;
			seen[offset] = true;
			describe(&lines, file, address, offset);
		}
	}
	source_lines_free(&lines);
	vec_free(&segments.list);
	code_file_free(file);
	return 0;
}
