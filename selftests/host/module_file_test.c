// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A module's code from its file, against what the assembler and the linker make of the patched
 * source; and when that code holds. ../full/module-files.sh has real kernels.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/capture/task-event.h"
#include "lib/format/crash/module-history.h"

#include "kselftest_harness.h"
#include "pick.h"

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */

#define ROUNDS 3000

/* As in ../programs/module-code.mk. */
#define TEXT		0xffffffffc0001000ULL
#define INIT		0xffffffffc0005000ULL
#define KERNEL_FUNCTION 0xffffffff81000100ULL
#define PAGE		4096

#define EMBED(name, suffix)                                                        \
	extern const u8 name[], name##_end[];                                      \
	asm(".pushsection .rodata\n" #name                                         \
	    ": .incbin \"build/selftests/programs/module-code" suffix "\"\n" #name \
	    "_end:\n.popsection")

EMBED(module_bytes, ".ko");
EMBED(linked_text, ".text");
EMBED(linked_init, ".init.text");

/* The first and the third label jump. */
static const struct changed_module made_up = {
	{ sizeof(made_up.facts), TEXT, PAGE, INIT, PAGE, .loaded = 100, .init_freed = 200,
	  .name = "made_up", .nr_jump_labels = 3, .jumps = { 5 } },
	"-",
};

struct scene {
	struct module_history history;
	struct module_paths files;
	VEC(struct sideband_event) texts;
	char path[32];
	int fd;
};

static void keep_text(void *context, const struct sideband_event *event)
{
	struct bytes code = event->new_bytes;
	struct scene *scene = context;

	if (event->kind == SIDEBAND_KERNEL)
		*vec_push(&scene->texts) = (struct sideband_event){
			.time = event->time,
			.address = event->address,
			.new_bytes = { code.size ? xmemdup(code.data, code.size, code.size) : NULL,
				       code.size },
		};
}

/* @target is where its first instruction jumps; with 0 it returns. */
static void add_function(struct host_kernel *kernel, const char *name, u64 address, u64 target)
{
	u32 displacement = target - address - 5;
	u8 code[5] = { target ? 0xe9 : 0xc3 };

	memcpy(code + 1, &displacement, sizeof(displacement));
	host_kernel_add_function(kernel, name, address, (struct bytes){ code, sizeof(code) });
}

static void set_scene(struct scene *scene, const u8 *file, size_t size)
{
	struct host_kernel *kernel = &scene->history.kernel;

	*scene = (struct scene){ { .add_event = keep_text, .context = scene },
				 .fd = memfd_create("module", 0) };
	if (write(scene->fd, file, size) != size)
		abort();
	snprintf(scene->path, sizeof(scene->path), "/proc/self/fd/%d", scene->fd);
	*vec_push(&scene->files.list) = scene->path;
	*vec_push(&scene->history.modules) = made_up;

	kernel->patching = (struct simple_pt_patching){
		sizeof(kernel->patching), 0, { 0, BIT(1) }, { 0, (u32)KERNEL_FUNCTION }
	};
	add_function(kernel, "kernel_function", KERNEL_FUNCTION, 0);
	add_function(kernel, "__static_call_return0", KERNEL_FUNCTION + 16, 0);
	add_function(kernel, "__SCT__in_use", KERNEL_FUNCTION + 32, KERNEL_FUNCTION);
	add_function(kernel, "__SCT__unused", KERNEL_FUNCTION + 48, 0);
	add_function(kernel, "__SCT__zero", KERNEL_FUNCTION + 64, KERNEL_FUNCTION + 16);
}

static void end_scene(struct scene *scene)
{
	vec_for_each(text, &scene->texts)
		free((void *)text->new_bytes.data);
	vec_free(&scene->texts);
	vec_free(&scene->files.list);
	module_history_free(&scene->history);
	close(scene->fd);
}

/* Of two records with one time, the later wins. */
static struct bytes code_at(const struct scene *scene, u64 address, u64 time)
{
	const struct sideband_event *latest = NULL;

	vec_for_each(text, &scene->texts)
		if (text->address == address && text->time <= time &&
		    (!latest || text->time >= latest->time))
			latest = text;
	return latest ? latest->new_bytes : (struct bytes){};
}

FIXTURE(module)
{
	struct scene scene;
};

FIXTURE_SETUP(module)
{
	set_scene(&self->scene, module_bytes, module_bytes_end - module_bytes);
}

FIXTURE_TEARDOWN(module)
{
	end_scene(&self->scene);
}

TEST_F(module, the_code_is_the_linkers)
{
	struct bytes text, init;
	size_t same = 0;

	ASSERT_EQ(0, module_history_replay(&self->scene.history, &self->scene.files));
	text = code_at(&self->scene, TEXT, 100);
	init = code_at(&self->scene, INIT, 100);
	ASSERT_EQ(linked_text_end - linked_text, text.size);
	ASSERT_EQ(linked_init_end - linked_init, init.size);
	while (same < text.size && linked_text[same] == text.data[same])
		same++;
	EXPECT_EQ(text.size, same);
	EXPECT_EQ(0, memcmp(linked_init, init.data, init.size));
}

TEST_F(module, the_code_holds_only_while_it_is_loaded)
{
	struct scene *scene = &self->scene;

	scene->history.modules.items->facts.freed = 300;
	ASSERT_EQ(0, module_history_replay(&scene->history, &scene->files));
	EXPECT_FALSE(code_at(scene, TEXT, 99).size || code_at(scene, TEXT, 300).size);
	EXPECT_TRUE(code_at(scene, TEXT, 299).size && code_at(scene, INIT, 199).size);
	EXPECT_FALSE(code_at(scene, INIT, 200).size);
	/* What a crash dump has there came later. */
	EXPECT_EQ(301, module_history_since(&scene->history, TEXT - 1, 2));
	EXPECT_EQ(0, module_history_since(&scene->history, TEXT + PAGE, PAGE));
}

/* Its __init code was freed before the trace began, so nobody knows where that lay. */
TEST_F(module, one_that_is_older_than_the_trace_has_the_same_code)
{
	struct scene *scene = &self->scene;
	struct simple_pt_module *facts = &scene->history.modules.items->facts;
	struct bytes text;

	scene->history.knows_end = true;
	facts->init = facts->init_size = facts->loaded = 0;
	facts->freed = 300;
	ASSERT_EQ(0, module_history_replay(&scene->history, &scene->files));
	text = code_at(scene, TEXT, 0);
	ASSERT_EQ(linked_text_end - linked_text, text.size);
	EXPECT_TRUE(text.data && !memcmp(linked_text, text.data, text.size));
}

TEST_F(module, without_times_a_place_that_was_reused_has_no_code)
{
	struct scene *scene = &self->scene;

	scene->history.lacks_time = true;
	*vec_push(&scene->history.modules) = (struct changed_module){
		{ sizeof(made_up.facts), TEXT, PAGE, .freed = 50, .name = "earlier" }, "-"
	};
	ASSERT_EQ(0, module_history_replay(&scene->history, &scene->files));
	EXPECT_FALSE(code_at(scene, TEXT, 100).size);
	EXPECT_TRUE(code_at(scene, INIT, 0).size);
	EXPECT_EQ(U64_MAX, module_history_since(&scene->history, TEXT, PAGE));
}

TEST_F(module, what_cannot_be_repeated_is_refused)
{
	struct scene *scene = &self->scene;
	struct changed_module *module = scene->history.modules.items;

	strcpy(module->build_id, "01");
	EXPECT_EQ(-1, module_history_replay(&scene->history, &scene->files));
	*module = made_up;
	module->facts.text_size = 16;
	EXPECT_EQ(-1, module_history_replay(&scene->history, &scene->files));
	*module = made_up;
	scene->history.kernel.patching.flags = SIMPLE_PT_PATCHING_OTHER;
	EXPECT_EQ(-1, module_history_replay(&scene->history, &scene->files));
}

TEST(a_damaged_file_is_refused_or_stays_within_the_module)
{
	size_t size = module_bytes_end - module_bytes, accepted = 0;
	__autoclose int errors = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY);

	for (int round = 0; round < ROUNDS; round++) {
		__autofree u8 *file = xmemdup(module_bytes, size, size);
		struct scene scene;

		for (u64 changes = 1 + pick(8); changes; changes--)
			file[pick(size)] = pick(2) ? pick(256) : 0xff;
		set_scene(&scene, file, pick(20) ? size : pick(size));
		scene.history.kernel.patching.flags = pick(SIMPLE_PT_PATCHING_OTHER);
		dup2(nowhere, STDERR_FILENO);
		accepted += !module_history_replay(&scene.history, &scene.files);
		dup2(errors, STDERR_FILENO);
		vec_for_each(text, &scene.texts)
			ASSERT_LE(text->new_bytes.size, PAGE);
		end_scene(&scene);
	}
	EXPECT_TRUE(accepted > ROUNDS / 4 && accepted < ROUNDS);
}

TEST_HARNESS_MAIN

/* NOLINTEND(bugprone-suspicious-semicolon) */
