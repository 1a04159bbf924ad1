// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fnmatch.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/image/symbol-names.h"
#include "lib/trace/selection.h"

static bool admits(const struct ranges *ranges, u64 number)
{
	vec_for_each(range, &ranges->list)
		if (number >= range->first && number <= range->last)
			return true;
	return !ranges->list.count;
}

/* Compare literally too: as patterns, names such as "operator[]" may not match themselves. */
static bool matches(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

bool selects_cpu(const struct selection *selection, s64 cpu)
{
	return admits(&selection->cpus, cpu);
}

bool selects_stream(const struct selection *selection, const struct stream *stream)
{
	const struct stream_info *info = &stream->info;

	return (!selection->stream || selection->stream == stream) &&
	       selects_cpu(selection, info->cpu) &&
	       (!info->pid || admits(&selection->pids, info->pid)) &&
	       (!info->tid || admits(&selection->tids, info->tid));
}

bool selects_thread(const struct selection *selection, const struct thread *thread)
{
	if (!admits(&selection->pids, thread->pid) || !admits(&selection->tids, thread->tid))
		return false;
	vec_for_each(comm, &selection->comms)
		if (matches(*comm, thread->comm))
			return true;
	return !selection->comms.count;
}

bool names_function(const struct selection *selection, const char *name,
		    const struct symbol *symbol)
{
	vec_for_each(pattern, &selection->functions)
		if (matches(*pattern, name) || (symbol && symbol_match(symbol, *pattern)))
			return true;
	return false;
}

bool selects_function(const struct selection *selection, const char *name,
		      const struct symbol *symbol)
{
	vec_for_each(pattern, &selection->functions)
		if (!strpbrk(*pattern, "*?") && symbol_match(symbol, *pattern) == MATCH_ALIAS)
			notice("'%s' is the same code as '%s': the calls of both count, under that name",
			       *pattern, name);
	return names_function(selection, name, symbol);
}

void selection_free(struct selection *selection)
{
	vec_free(&selection->cpus.list);
	vec_free(&selection->pids.list);
	vec_free(&selection->tids.list);
	vec_free(&selection->comms);
	vec_free(&selection->functions);
}
