// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/forks.h"
#include "lib/stack/frame-search.h"

struct fork {
	u64 time;
	struct thread_stacks *parent;
	struct fork *next; /* the same parent's next fork */
	bool is_saved;
	struct saved_frames saved; /* the parent's frames, kept until the child runs */
};

static struct thread_stacks *thread_at(struct stacks *stacks, u64 tid, u64 time)
{
	const struct image *image = &stacks->timeline->trace->image;

	return &stacks->threads[image_context(image, &(struct stream_info){ .tid = tid }, 0, time)
					.thread->id];
}

void forks_init(struct stacks *stacks)
{
	const struct capture *capture = &stacks->timeline->trace->capture;

	/* Backwards, so that each parent's list begins with its first child. */
	for (size_t i = capture->events.count; i--;) {
		const struct sideband_event *event = &capture->events.items[i];
		struct thread_stacks *parent, *child;

		if (event->kind != SIDEBAND_FORK || event->pid == event->parent_pid ||
		    !event->tid || !event->parent_tid)
			continue;
		parent = thread_at(stacks, event->parent_tid, event->time);
		child = thread_at(stacks, event->tid, event->time);
		if (child->birth)
			continue;
		child->birth = xcalloc(1, sizeof(struct fork));
		*child->birth = (struct fork){ event->time, parent, .next = parent->next_fork };
		parent->next_fork = child->birth;
	}
}

static void save(struct fork *fork)
{
	if (!fork->is_saved)
		frames_save(fork->parent->running, 0, &fork->saved);
	fork->is_saved = true;
}

void forks_note(struct call_stack *stack)
{
	struct thread_stacks *thread = stack->thread;

	for (; thread->next_fork && thread->next_fork->time <= stack->counters.time;
	     thread->next_fork = thread->next_fork->next)
		save(thread->next_fork);
}

bool fork_inherit(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	struct fork *birth = stack->thread->birth;
	const struct frame *top;
	bool fits;

	if (!birth || function_at(&stacks->functions, block)->in_kernel)
		return false;
	/*
	 * The child may run before the parent returns from fork(), and after
	 * vfork() always does.
	 */
	save(birth);
	top = birth->saved.frames.count ? vec_last(&birth->saved.frames) : NULL;
	fits = top && top->function->role != ROLE_CLONE && runs_in(stacks, top, block);
	if (fits)
		frames_restore(stacks, stack, &birth->saved);
	vec_free(&birth->saved.frames);
	return fits;
}

void forks_save(struct stacks *stacks, struct snapshot *snapshot)
{
	for (size_t i = 0; i < stacks->nr_threads; i++) {
		struct fork *birth = stacks->threads[i].birth;

		if (!birth)
			continue;
		snapshot_add(snapshot, &birth->is_saved);
		snapshot_add_vec(snapshot, &birth->saved.frames);
	}
}

void forks_free(struct stacks *stacks)
{
	for (size_t i = 0; i < stacks->nr_threads; i++) {
		if (stacks->threads[i].birth)
			vec_free(&stacks->threads[i].birth->saved.frames);
		free(stacks->threads[i].birth);
	}
}
