// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>

#include "lib/base/lines.h"
#include "lib/base/text.h"
#include "lib/capture/kallsyms.h"

#define COPY_AS_ROOT "copy the traced machine's " KALLSYMS_PATH " as root"
/* What follows the last function of a module or a trampoline may be very far away. */
#define MAX_FUNCTION_SIZE (256 * KIB)
/* Only per-CPU variables are listed before the kernel's text. */
#define MAX_LINES_TO_TEXT 20000

/* "ADDRESS TYPE NAME", then perhaps a tab and "[OWNER]". Data is left without a name. */
static struct kernel_symbol parse_symbol(struct kernel_symbols *symbols, char *line)
{
	struct kernel_symbol symbol = { .address = strtoull(next_word(&line), NULL, 16) };
	const char *type = next_word(&line);
	const char *name = next_word(&line);

	strsep(&line, "[");
	symbol.owner = strsep(&line, "]") ?: "";
	if (*name && strpbrk(type, "tTwW")) {
		symbol.name = name;
		symbol.global = *type != 't';
	} else if (!*symbol.owner && !strcmp(name, "pack_list")) {
		symbols->bpf_packs = symbol.address;
	}
	return symbol;
}

/* RISC-V modules keep the assembler's local labels, which would split their functions. */
static bool is_assemblers_label(const char *line)
{
	return strstr(line, " $") || strstr(line, " .L") || strstr(line, " L0\1");
}

static void measure(struct kernel_symbols *symbols)
{
	struct kernel_symbol *items = symbols->code.items;
	u64 next = U64_MAX;

	for (size_t i = symbols->code.count; i--;) {
		items[i].size = min(next - items[i].address, MAX_FUNCTION_SIZE);
		if (i && items[i - 1].address != items[i].address)
			next = items[i].address;
	}
}

/* Of the kernel's own code, only that from _stext to _etext is still there after boot. */
static void keep_live_code(struct kernel_symbols *symbols)
{
	u64 start = 0, end = 0;

	vec_for_each(symbol, &symbols->code) {
		if (!symbol->name || *symbol->owner)
			continue;
		if (!strcmp(symbol->name, "_text"))
			symbols->text_start = symbol->address;
		if (!strcmp(symbol->name, "_stext"))
			start = symbol->address;
		if (!strcmp(symbol->name, "_etext"))
			end = symbol->address;
	}
	vec_keep_if(&symbols->code, symbol,
		    symbol->name && symbol->address &&
			    (*symbol->owner || symbol->address - start < end - start));
}

void kernel_symbols_parse(struct kernel_symbols *symbols, char *text)
{
	struct lines lines = { .rest = text };

	*symbols = (struct kernel_symbols){ .text = text };
	for (char *line; (line = lines_next(&lines));)
		if (!is_assemblers_label(line))
			*vec_push(&symbols->code) = parse_symbol(symbols, line);
	vec_sort_by(&symbols->code, address);
	measure(symbols);
	keep_live_code(symbols);
}

char *kernel_symbols_read(struct kernel_symbols *symbols, const char *path)
{
	__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool is_own = !strcmp(path, KALLSYMS_PATH);
	struct lines lines;
	char *fault;

	*symbols = (struct kernel_symbols){};
	if (fd < 0)
		return xasprintf("cannot read %s: %m; %s", path,
				 is_own ? "it takes a kernel with CONFIG_KALLSYMS" : COPY_AS_ROOT);
	fault = lines_read(&lines, path, fd, MAX_TEXT_FILE_SIZE);
	if (fault)
		return fault;
	kernel_symbols_parse(symbols, lines.text);
	if (symbols->code.count)
		return NULL;
	if (!is_own)
		return xasprintf(
			"%s gives no function an address between _stext and _etext; " COPY_AS_ROOT,
			path);
	return xstrdup(KALLSYMS_PATH " hides its addresses; run spt with sudo, and with the "
				     "sysctl kernel.kptr_restrict below 2");
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	vec_free(&symbols->code);
	free(symbols->text);
}

u64 find_kernel_symbol(const char *path, const char *name)
{
	__autofclose FILE *file = fopen(path, "re");
	__autofree char *line = NULL;
	size_t size = 0;

	for (int i = 0; file && i < MAX_LINES_TO_TEXT && getline(&line, &size, file) > 0; i++) {
		const char *space = strrchr(trim(line), ' ');

		if (space && !strcmp(space + 1, name))
			return strtoull(line, NULL, 16);
	}
	return 0;
}
