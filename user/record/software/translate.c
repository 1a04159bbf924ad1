// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Chooses what to translate. A request costs far more than translating an instruction does, so each
 * request translates all that direct jumps reach within the page. A translation never falls through
 * into that of another page.
 */
#include "record/software/emit.h"
#include "record/software/mm.h"

#define VSYSCALL_PAGE 0xffffffffff600000ULL
/* A unit's check compares eight bytes at a time, and all of them before its first instruction. */
#define MAX_UNIT_SIZE 128

struct batch {
	struct mm *mm;
	struct code_page *page;
	struct emitter emitter;
	VEC(u64) wanted;
};

/* An instruction that crosses into the next page is decoded as INSN_TRAPS. */
static void decode_in_page(const struct code_page *page, u64 pc, struct insn *insn)
{
	insn_decode(insn, page->bytes + page_offset(pc), CODE_PAGE_SIZE - page_offset(pc));
}

static bool is_translatable(const struct insn *insn)
{
	return insn->kind < INSN_TRAPS;
}

/* Whether the code at @pc is a stub of the PLT, or the like. Its jump tests the log's limit. */
static bool is_stub(const struct code_page *page, u64 pc)
{
	struct insn insn;

	decode_in_page(page, pc, &insn);
	/* Such as endbr64. */
	if (insn.kind == INSN_PLAIN && page_offset(pc + insn.length))
		decode_in_page(page, pc + insn.length, &insn);
	return insn.kind == INSN_INDIRECT_JUMP && !page->is_checked;
}

static void set_entry(struct batch *batch, u64 pc)
{
	struct code_page *page = batch->page;

	page->entries = page->entries ?: xcalloc(CODE_PAGE_SIZE, sizeof(u32));
	page->entries[page_offset(pc)] = page_owes_test(page, pc) && !is_stub(page, pc) ?
						 emit_entry_test(&batch->emitter, pc) :
						 batch->mm->cache.size;
}

static bool is_in_page(const struct batch *batch, u64 address)
{
	return page_start(address) == batch->page->address;
}

static void want(struct batch *batch, u64 address)
{
	if (is_in_page(batch, address))
		*vec_push(&batch->wanted) = address;
}

static void put_triggers(struct batch *batch, u64 pc)
{
	const struct tracer *tracer = batch->mm->tracer;
	const struct code_range *range = batch->page->range;

	for (size_t i = 0; i < tracer->request->options.nr_triggers && range->file; i++) {
		const struct function_trigger *trigger = &tracer->triggers[i];

		if (trigger->offset == range->offset + pc - range->start && trigger->inode &&
		    trigger->inode == range->file->inode && trigger->device == range->file->device)
			emit_trigger(&batch->emitter, pc, i);
	}
}

/* Returns whether the translation falls through to the next instruction. */
static bool put_insn(struct batch *batch, const struct insn *insn, u64 pc)
{
	u64 next = pc + insn->length;

	mm_record_insn(batch->mm, batch->page, pc, insn);
	put_triggers(batch, pc);
	if (insn->kind == INSN_CONDITIONAL || insn->kind == INSN_LOOP || insn->kind == INSN_JUMP)
		want(batch, next + insn->distance);
	if (insn->kind == INSN_CONDITIONAL || insn->kind == INSN_LOOP)
		want(batch, next);
	return emit_insn(&batch->emitter, insn, pc);
}

static void go_on_at(struct batch *batch, u64 last, u64 next)
{
	emit_fall_through(&batch->emitter, last, next);
	want(batch, next);
}

/* Code that does not change can be entered at each of its instructions. */
static void put_run(struct batch *batch, u64 start)
{
	struct code_page *page = batch->page;
	struct cache *cache = &batch->mm->cache;
	u64 pc = start;
	struct insn insn;

	decode_in_page(page, pc, &insn);
	for (bool runs_on = is_translatable(&insn); runs_on;) {
		bool is_call = insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL;
		u64 last = pc;

		set_entry(batch, pc);
		runs_on = put_insn(batch, &insn, pc);
		pc += insn.length;
		if (!runs_on && !is_call)
			break;
		if (is_in_page(batch, pc))
			decode_in_page(page, pc, &insn);
		runs_on = is_in_page(batch, pc) && !page_entry(page, pc) && is_translatable(&insn);
		if (is_call && runs_on && !cache_has_landing(cache, pc))
			emit_landing(&batch->emitter, pc);
		if (!is_call && !runs_on)
			emit_fall_through(&batch->emitter, last, pc);
	}
}

static void begin_unit(struct batch *batch, u64 start, const u8 *bytes, size_t size,
		       bool is_checked)
{
	set_entry(batch, start);
	*vec_push(&batch->page->units) =
		(struct unit){ page_offset(start), page_offset(start) + size };
	if (is_checked)
		emit_check(&batch->emitter, start, bytes, size);
}

/* A unit ends with any instruction that could change those after it. */
static size_t measure_unit(const struct code_page *page, u64 start)
{
	size_t size = 0;
	struct insn insn;

	while (size < MAX_UNIT_SIZE && page_offset(start) + size < CODE_PAGE_SIZE) {
		decode_in_page(page, start + size, &insn);
		if (!is_translatable(&insn))
			break;
		size += insn.length;
		if (insn.kind != INSN_PLAIN || page->is_stack || insn_may_change_code(&insn))
			break;
	}
	return size;
}

static void put_checked_unit(struct batch *batch, u64 start)
{
	struct code_page *page = batch->page;
	size_t size = measure_unit(page, start);
	bool runs_on = false;
	struct insn insn;

	if (!size)
		return;
	begin_unit(batch, start, page->bytes + page_offset(start), size, true);
	for (u64 pc = start; pc < start + size; pc += insn.length) {
		decode_in_page(page, pc, &insn);
		runs_on = put_insn(batch, &insn, pc);
	}
	if (runs_on)
		go_on_at(batch, start, start + size);
}

/* An instruction in two pages is a unit of its own, which is dropped along with either page. */
static void put_straddler(struct batch *batch, u64 pc, const struct insn *insn,
			  struct code_page *next)
{
	struct code_page *page = batch->page;

	begin_unit(batch, pc, insn->bytes, insn->length, page->is_checked || next->is_checked);
	if (put_insn(batch, insn, pc))
		go_on_at(batch, pc, pc + insn->length);
}

static void link_sites(struct batch *batch)
{
	struct cache *cache = &batch->mm->cache;
	const struct code_page *page = batch->page;

	vec_for_each(site, &batch->emitter.sites) {
		u32 entry = is_in_page(batch, site->target) ? page_entry(page, site->target) : 0;

		/* A jump need not be remembered if it can only be dropped along with its target. */
		if (entry && !page->units.count)
			cache_set_jump(cache, site->offset, entry);
		else
			cache_link(cache, site->offset, site->target);
	}
}

static void finish(struct batch *batch)
{
	struct code_page *page = batch->page;

	while (batch->wanted.count) {
		u64 pc = batch->wanted.items[--batch->wanted.count];

		if (!page_entry(page, pc))
			(page->is_checked ? put_checked_unit : put_run)(batch, pc);
	}
	link_sites(batch);
	cache_publish(&batch->mm->cache, page);
	vec_free(&batch->wanted);
	vec_free(&batch->emitter.sites);
}

/* Returns the next page if the instruction crosses into it. Its bytes are then in @joined. */
static struct code_page *decode_first(struct batch *batch, u64 pc, struct insn *insn, u8 *joined)
{
	size_t size = CODE_PAGE_SIZE - page_offset(pc);
	struct code_page *next;

	decode_in_page(batch->page, pc, insn);
	if (insn->length || size >= MAX_INSN_SIZE)
		return NULL;
	next = mm_load_page(batch->mm, pc + size);
	if (!next || !batch->page->bytes)
		return NULL;
	memcpy(mempcpy(joined, batch->page->bytes + page_offset(pc), size), next->bytes,
	       MAX_INSN_SIZE);
	insn_decode(insn, joined, MAX_INSN_SIZE);
	return next;
}

struct translation mm_translate(struct mm *mm, u64 pc, bool needs_landing)
{
	struct batch batch = { mm, .emitter.cache = &mm->cache };
	u8 joined[2 * MAX_INSN_SIZE] = {};
	struct code_page *next;
	struct insn insn;

	if (page_start(pc) == VSYSCALL_PAGE)
		return (struct translation){ .misfit = "calls into the vsyscall page" };
	if (cache_is_full(&mm->cache)) {
		mm_stop(mm);
		cache_empty(&mm->cache);
	}
	batch.page = mm_load_page(mm, pc);
	if (!batch.page)
		return (struct translation){};
	next = decode_first(&batch, pc, &insn, joined);
	if (!is_translatable(&insn))
		return (struct translation){ .misfit = insn.misfit };

	needs_landing = needs_landing && !cache_has_landing(&mm->cache, pc);
	if (page_entry(batch.page, pc) && !needs_landing)
		return (struct translation){ .entry = page_entry(batch.page, pc) };
	if (needs_landing)
		emit_landing(&batch.emitter, pc);
	if (page_entry(batch.page, pc))
		emit_fall_through(&batch.emitter, pc, pc);
	else if (next)
		put_straddler(&batch, pc, &insn, next);
	else
		want(&batch, pc);
	finish(&batch);
	return (struct translation){ .entry = page_entry(batch.page, pc) };
}
