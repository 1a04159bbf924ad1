// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/merge/pipeline.h"

/* The queue has room for a job or two for each thread, and so many more. */
#define EXTRA_JOBS 4
/* Unless chunks are only counted, the merge cannot keep up with more. */
#define MAX_LISTING_THREADS 8U
/* Keeps a small trace from starting threads that would have nothing to do. */
#define MIN_BYTES_PER_THREAD (16 * KIB)

/*
 * A task's arrays take megabytes. Each thread reuses the one that it got back last, which is the
 * likeliest to be in its processor's caches.
 */
struct pipeline_thread {
	struct pipeline *pipeline;
	pthread_t id;
	struct task_worker worker;
	VEC(struct task *) spare; /* needs the lock */
};

struct slot {
	struct job job;
	struct task *task; /* NULL until it is done */
};

struct pipeline {
	const struct task_plan *plan;
	struct chunker *chunker;	 /* only the caller's thread touches it */
	struct pipeline_thread *threads; /* the first is the caller's */
	size_t max_threads;
	size_t nr_threads;

	pthread_mutex_t lock;
	pthread_cond_t queued;
	pthread_cond_t completed;
	/* A ring, with taken <= started <= issued. */
	struct slot *queue;
	size_t size;
	size_t taken;
	size_t started;
	size_t issued;
	bool finished;
};

/* Needs the lock. Takes another thread's rather than none, so that the queue bounds their number. */
static struct task *take_spare(struct pipeline_thread *thread)
{
	struct pipeline *pipeline = thread->pipeline;

	for (size_t i = 0; !thread->spare.count && i < pipeline->max_threads; i++)
		thread = &pipeline->threads[i];
	return thread->spare.count ? thread->spare.items[--thread->spare.count] : NULL;
}

/* Called and returns with the lock held. */
static struct task *run_job(struct pipeline_thread *thread, const struct job *job)
{
	struct task *task = take_spare(thread);

	pthread_mutex_unlock(&thread->pipeline->lock);
	task = task ?: xcalloc(1, sizeof(*task));
	task->job = *job;
	task->thread = thread - thread->pipeline->threads;
	task_run(&thread->worker, task);
	pthread_mutex_lock(&thread->pipeline->lock);
	return task;
}

/* Likewise. */
static void run_next_job(struct pipeline_thread *thread)
{
	struct pipeline *pipeline = thread->pipeline;
	struct slot *slot = &pipeline->queue[pipeline->started++ % pipeline->size];

	slot->task = run_job(thread, &slot->job);
	pthread_cond_signal(&pipeline->completed);
}

static void *run_thread(void *argument)
{
	struct pipeline_thread *thread = argument;
	struct pipeline *pipeline = thread->pipeline;

	task_worker_init(&thread->worker, pipeline->plan);
	pthread_mutex_lock(&pipeline->lock);
	while (!pipeline->finished) {
		if (pipeline->started < pipeline->issued)
			run_next_job(thread);
		else
			pthread_cond_wait(&pipeline->queued, &pipeline->lock);
	}
	pthread_mutex_unlock(&pipeline->lock);
	return NULL;
}

struct task *pipeline_decode(struct pipeline *pipeline, const struct job *job)
{
	struct task *task;

	pthread_mutex_lock(&pipeline->lock);
	task = run_job(pipeline->threads, job);
	pthread_mutex_unlock(&pipeline->lock);
	return task;
}

void pipeline_flush(struct pipeline *pipeline)
{
	size_t started;

	pthread_mutex_lock(&pipeline->lock);
	started = pipeline->started;
	for (pipeline->started = pipeline->issued; pipeline->taken < started; pipeline->taken++) {
		const struct slot *slot = &pipeline->queue[pipeline->taken % pipeline->size];

		while (!slot->task)
			pthread_cond_wait(&pipeline->completed, &pipeline->lock);
		*vec_push(&pipeline->threads[slot->task->thread].spare) = slot->task;
	}
	pipeline->taken = pipeline->issued;
	pthread_mutex_unlock(&pipeline->lock);
}

void pipeline_fill(struct pipeline *pipeline)
{
	struct job job;

	while (pipeline->issued - pipeline->taken < pipeline->size &&
	       chunker_next(pipeline->chunker, &job)) {
		pthread_mutex_lock(&pipeline->lock);
		pipeline->queue[pipeline->issued++ % pipeline->size] = (struct slot){ .job = job };
		pthread_cond_signal(&pipeline->queued);
		pthread_mutex_unlock(&pipeline->lock);
	}
}

/* A task takes about 5 MB unless its chunk is only counted. */
static size_t queue_size(const struct chunker *chunker, size_t nr_threads)
{
	if (nr_threads == 1)
		return 1;
	return nr_threads * (chunker->detail == DETAIL_COUNT ? 2 : 1) + EXTRA_JOBS;
}

struct pipeline *pipeline_start(struct chunker *chunker, const struct task_plan *plan,
				unsigned int nr_threads)
{
	struct pipeline *pipeline = xcalloc(1, sizeof(*pipeline));

	nr_threads = min((u64)max(nr_threads, 1U), chunker->total_bytes / MIN_BYTES_PER_THREAD + 1);
	if (chunker->detail != DETAIL_COUNT)
		nr_threads = min(nr_threads, MAX_LISTING_THREADS);
	*pipeline = (struct pipeline){
		.plan = plan,
		.chunker = chunker,
		.threads = xcalloc(nr_threads, sizeof(*pipeline->threads)),
		.max_threads = nr_threads,
		.nr_threads = 1,
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.queued = PTHREAD_COND_INITIALIZER,
		.completed = PTHREAD_COND_INITIALIZER,
		.size = queue_size(chunker, nr_threads),
	};
	pipeline->threads->pipeline = pipeline;
	task_worker_init(&pipeline->threads->worker, plan);
	pipeline->queue = xcalloc(pipeline->size, sizeof(*pipeline->queue));
	pipeline_fill(pipeline);
	/* Failing to create a thread is harmless: the existing threads do all the work. */
	for (; pipeline->nr_threads < nr_threads; pipeline->nr_threads++) {
		struct pipeline_thread *thread = &pipeline->threads[pipeline->nr_threads];

		thread->pipeline = pipeline;
		if (pthread_create(&thread->id, NULL, run_thread, thread))
			break;
	}
	return pipeline;
}

void pipeline_finish(struct pipeline *pipeline)
{
	pipeline_flush(pipeline);
	pthread_mutex_lock(&pipeline->lock);
	pipeline->finished = true;
	pthread_cond_broadcast(&pipeline->queued);
	pthread_mutex_unlock(&pipeline->lock);
	for (size_t i = 0; i < pipeline->nr_threads; i++) {
		struct pipeline_thread *thread = &pipeline->threads[i];

		if (i)
			pthread_join(thread->id, NULL);
		vec_for_each(task, &thread->spare)
			task_free(pipeline->plan, *task);
		vec_free(&thread->spare);
		task_worker_free(&thread->worker);
	}
	free(pipeline->threads);
	free(pipeline->queue);
	free(pipeline);
}

struct task_worker *pipeline_worker(struct pipeline *pipeline)
{
	return &pipeline->threads->worker;
}

const struct job *pipeline_peek(struct pipeline *pipeline)
{
	if (pipeline->taken == pipeline->issued)
		return NULL;
	return &pipeline->queue[pipeline->taken % pipeline->size].job;
}

struct task *pipeline_take(struct pipeline *pipeline)
{
	const struct slot *slot = &pipeline->queue[pipeline->taken % pipeline->size];
	struct task *task;

	pthread_mutex_lock(&pipeline->lock);
	while (!slot->task) {
		if (pipeline->started < pipeline->issued)
			run_next_job(pipeline->threads);
		else
			pthread_cond_wait(&pipeline->completed, &pipeline->lock);
	}
	task = slot->task;
	pipeline->taken++;
	pthread_mutex_unlock(&pipeline->lock);
	pipeline_fill(pipeline);
	return task;
}

void pipeline_recycle(struct pipeline *pipeline, struct task *task)
{
	const struct chunk *chunk = &task->job.chunk;

	release_behind(&chunk->span.stream->bytes, chunk->span.start, chunk->until);
	pthread_mutex_lock(&pipeline->lock);
	*vec_push(&pipeline->threads[task->thread].spare) = task;
	pthread_mutex_unlock(&pipeline->lock);
}
