// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "record/kernel-symbols.h"

#define KALLSYMS "/proc/kallsyms"
/* What follows the last function of a module or a trampoline may be very far away. */
#define MAX_FUNCTION_SIZE (256 * KIB)

static int order_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return compare(a->address, b->address);
}

/* "ADDRESS TYPE NAME", then perhaps a tab and "[OWNER]". Data is left without a name. */
static struct kernel_symbol parse_symbol(char *line)
{
	struct kernel_symbol symbol = { .address = strtoull(strsep(&line, " "), NULL, 16) };
	const char *type = strsep(&line, " ");

	if (!line || !strpbrk(type, "tTwW"))
		return symbol;
	symbol.global = *type != 't';
	symbol.name = strsep(&line, "\t");
	strsep(&line, "[");
	symbol.owner = strsep(&line, "]") ?: "";
	return symbol;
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

/* Of the kernel's own code, only that between two marks outlives the boot. */
static void keep_live_code(struct kernel_symbols *symbols)
{
	u64 start = 0, end = 0;
	size_t kept = 0;

	vec_for_each(symbol, &symbols->code) {
		if (!symbol->name || *symbol->owner)
			continue;
		if (!strcmp(symbol->name, "_stext"))
			start = symbol->address;
		if (!strcmp(symbol->name, "_etext"))
			end = symbol->address;
	}
	vec_for_each(symbol, &symbols->code)
		if (symbol->name && symbol->address &&
		    (*symbol->owner || symbol->address - start < end - start))
			symbols->code.items[kept++] = *symbol;
	symbols->code.count = kept;
}

char *kernel_symbols_read(struct kernel_symbols *symbols)
{
	__autofclose FILE *file = fopen(KALLSYMS, "re");
	size_t size = 0;

	*symbols = (struct kernel_symbols){};
	if (!file || getdelim(&symbols->text, &size, '\0', file) < 0)
		return xasprintf("cannot read " KALLSYMS
				 ": %m; it takes a kernel with CONFIG_KALLSYMS");
	for (char *rest = symbols->text; rest && *rest;)
		*vec_push(&symbols->code) = parse_symbol(strsep(&rest, "\n"));
	vec_sort(&symbols->code, order_symbols);
	measure(symbols);
	keep_live_code(symbols);
	if (!symbols->code.count)
		return xstrdup(KALLSYMS " hides its addresses; run spt with sudo, and with the "
					"sysctl kernel.kptr_restrict below 2");
	return NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	vec_free(&symbols->code);
	free(symbols->text);
}
