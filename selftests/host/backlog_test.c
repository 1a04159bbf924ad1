// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a recorder that has run for long still knows of the processes in its rings. */
#include "harness.h"

#include "record/module/backlog.h"

#define PAGE 4096

#define ADD(backlog, what, when, who, ...)                                                \
	backlog_add(backlog, &(struct task_event){ .sideband = { .kind = SIDEBAND_##what, \
								 .time = (when),          \
								 .pid = (who),            \
								 .tid = (who),            \
								 __VA_ARGS__ } })
#define MAP(backlog, when, who, page, file) \
	ADD(backlog, MMAP, when, who, .address = (u64)(page)*PAGE, .length = PAGE, .path = (file))

static char summary[1024];

static void summarise(void *unused, const struct task_event *event)
{
	const struct sideband_event *what = &event->sideband;
	size_t used = strlen(summary);

	snprintf(summary + used, sizeof(summary) - used, "%s:%llu:%s ",
		 sideband_formats[what->kind].name, what->pid,
		 what->path	    ?:
			 what->comm ?:
				      "");
}

static const char *describe(const struct backlog *backlog, u64 pid)
{
	*summary = '\0';
	processes_describe(&backlog->earlier, pid, summarise, NULL);
	return summary;
}

static const char *selection(const struct backlog *backlog)
{
	*summary = '\0';
	backlog_select(backlog, summarise, NULL);
	return summary;
}

/* 1 forks 2 and ends. At the horizon 2 is running; then it forks 3. Process 4 runs elsewhere. */
static void tell_story(struct backlog *backlog)
{
	ADD(backlog, COMM, BEFORE_TRACE, 1, .comm = "parent");
	MAP(backlog, BEFORE_TRACE, 1, 1, "/old");
	MAP(backlog, BEFORE_TRACE, 1, 2, "/with space");
	/* Events of different CPUs come out of order. */
	MAP(backlog, 30, 2, 1, "/new");
	ADD(backlog, SWITCH, 10, 1);
	ADD(backlog, FORK, 20, 2, .parent_pid = 1, .parent_tid = 1, .comm = "child");
	ADD(backlog, EXIT, 40, 1);
	ADD(backlog, SWITCH, 50, 2);
	ADD(backlog, FORK, 70, 3, .parent_pid = 2, .parent_tid = 2, .comm = "young");
	MAP(backlog, 80, 4, 1, "/unseen");
	ADD(backlog, SWITCH, 90, 3);
}

TEST(folds_what_is_beyond_the_horizon_even_after_a_round_trip)
{
	struct backlog first = { .ring_size = MIB }, second = first;
	__autofclose FILE *file = NULL;
	char path[] = "/tmp/backlog.XXXXXX";

	tell_story(&first);
	file = fdopen(mkstemp(path), "w");
	backlog_write(&first, file);
	fflush(file);
	EXPECT_EQ(0, backlog_read(&second, path));
	unlink(path);

	backlog_set_horizon(&second, 0, 60);
	backlog_trim(&second);
	EXPECT_STREQ("", describe(&second, 1));
	EXPECT_STREQ("mmap:2:/with space comm:2:child mmap:2:/new ", describe(&second, 2));
	EXPECT_STREQ("fork:3:young switch:2: switch:3: ", selection(&second));
	backlog_free(&first);
	backlog_free(&second);
}

TEST(stays_bounded_and_admits_it)
{
	struct backlog backlog = { .ring_size = PAGE };

	MAP(&backlog, 1, 1, 1, "/early");
	for (u64 time = 2; time < 300000; time++) {
		ADD(&backlog, COMM, time, 2, .comm = "busy");
		ADD(&backlog, SWITCH, time, 1);
	}
	EXPECT_GT(150000U, backlog.events.count);
	EXPECT_GT(1000U, backlog.cpus.items->switches.count);
	EXPECT_STREQ("mmap:1:/early ", describe(&backlog, 1));
	backlog_set_horizon(&backlog, 0, 1);
	backlog_trim(&backlog);
	EXPECT_EQ(0, strncmp("lost:", selection(&backlog), strlen("lost:")));
	backlog_free(&backlog);
}

TEST(keeps_the_kernels_changes_until_the_horizon)
{
	struct backlog first = { .ring_size = MIB }, second = first;
	__autofclose FILE *file = tmpfile();
	__autofree char *path = xasprintf("/tmp/changes.%d", getpid());
	u8 bytes[] = { 0x00, 0xe9, '\n', ' ' };
	const struct sideband_event *kept;

	ADD(&first, PATCH, 10, 0, .address = PAGE, .new_bytes = { bytes, 2 }, .path = "[early]");
	ADD(&first, PATCH, 30, 0, .address = PAGE, .old_bytes = { bytes, 4 }, .path = "[late]");
	ADD(&first, SWITCH, 40, 0, .comm = "idle");
	backlog_write(&first, freopen(path, "w", file));
	fflush(file);
	EXPECT_EQ(0, backlog_read(&second, path));
	unlink(path);

	backlog_set_horizon(&second, 0, 20);
	backlog_trim(&second);
	ASSERT_STREQ("patch:0:[late] switch:0:idle ", selection(&second));
	kept = &second.events.items->sideband;
	ASSERT_EQ(sizeof(bytes), kept->old_bytes.size);
	EXPECT_EQ(0, memcmp(bytes, kept->old_bytes.data, sizeof(bytes)));
	backlog_free(&first);
	backlog_free(&second);
}

TEST(forgets_code_and_names_that_nothing_needs)
{
	struct backlog backlog = { .ring_size = PAGE };
	__autofree u64 *code = xcalloc(MIB, 1);

	MAP(&backlog, 1, 1, 1, "/early");
	for (*code = 2; *code < 70; ++*code)
		ADD(&backlog, PATCH, *code, 0, .new_bytes = { (u8 *)code, MIB });
	EXPECT_GT(50 * MIB, backlog.earlier.text_size);
	EXPECT_STREQ("mmap:1:/early ", describe(&backlog, 1));
	EXPECT_EQ(0, strncmp("lost:", selection(&backlog), strlen("lost:")));
	backlog_free(&backlog);
}

TEST_HARNESS_MAIN
