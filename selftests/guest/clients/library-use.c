// SPDX-License-Identifier: GPL-2.0 OR MIT
/* libspt beyond its example: wrong orders of calls, a second round, and memory that runs out. */
#include <spt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition)                                                               \
	do {                                                                            \
		if (!(condition)) {                                                     \
			printf("line %d: %s: %s\n", __LINE__, #condition, spt_error()); \
			exit(EXIT_FAILURE);                                             \
		}                                                                       \
	} while (0)
#define EXPECT_REFUSAL(failed, text) EXPECT((failed) && strstr(spt_error(), text))

static bool out_of_memory;

/* The static library's calls come here, through the linker's --wrap. It copies a ring with this. */
void *real_realloc(void *old, size_t size) __asm__("__real_realloc");
void *wrap_realloc(void *old, size_t size) __asm__("__wrap_realloc");

void *wrap_realloc(void *old, size_t size)
{
	return out_of_memory ? NULL : real_realloc(old, size);
}

/* The library has a function of this name too. */
void notice(void);

void notice(void)
{
}

static void first_round(void)
{
}

static void second_round(void)
{
}

static void check_options(void)
{
	struct {
		struct spt_options known;
		uint64_t later;
	} grown = { { .size = sizeof(grown) }, 1 };

	EXPECT_REFUSAL(!spt_open(&grown.known), "upgrade");
	EXPECT_REFUSAL(!spt_open(&(struct spt_options){}), "size");
	EXPECT_REFUSAL(!spt_open(&(struct spt_options){ sizeof(grown.known), .flags = 4 }),
		       "flags");
	EXPECT_REFUSAL(!spt_open(&(struct spt_options){ sizeof(grown.known), .timing = 4 }),
		       "timing");
	EXPECT_REFUSAL(spt_start(NULL) && spt_stop(NULL) && spt_save(NULL, "x"), "timing");
}

static void check_child(struct spt *trace)
{
	int status;

	if (!fork()) {
		EXPECT_REFUSAL(spt_start(trace), "only the process");
		spt_close(trace);
		exit(EXIT_SUCCESS);
	}
	EXPECT(wait(&status) > 0 && !status);
}

int main(void)
{
	struct {
		struct spt_options known;
		uint64_t later;
	} grown = { { .size = sizeof(grown), .timing = SPT_TIMING_CYC, .buffer_size = 1 << 20 } };
	struct spt *trace;

	check_options();
	trace = spt_open(&grown.known);
	EXPECT(trace && !*spt_error());
	EXPECT_REFUSAL(!spt_open(NULL), "owns the trace");
	EXPECT_REFUSAL(spt_stop(trace), "not running");
	EXPECT_REFUSAL(spt_save(trace, "never"), "no stopped trace");
	check_child(trace);

	EXPECT(!spt_start(trace));
	first_round();
	EXPECT_REFUSAL(spt_start(trace), "running already");
	EXPECT(!spt_stop(trace));
	EXPECT_REFUSAL(spt_save(trace, "/nowhere/capture"), "No such file");
	EXPECT(!spt_save(trace, "first"));

	EXPECT(!spt_start(trace));
	second_round();
	EXPECT(!spt_stop(trace));
	out_of_memory = true;
	EXPECT_REFUSAL(spt_save(trace, "never"), "out of memory");
	out_of_memory = false;
	EXPECT(!spt_save(trace, "second") && !*spt_warnings());

	spt_close(trace);
	trace = spt_open(&grown.known);
	EXPECT(trace);
	spt_close(trace);
	return EXIT_SUCCESS;
}
