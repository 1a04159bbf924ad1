// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/merge/pipeline.h"

#define TASKS_PER_THREAD 4
/* Keeps a small trace from starting threads that would have nothing to do. */
#define MIN_BYTES_PER_THREAD (16 * KIB)

struct pipeline {
	struct flow *flow;
	struct flow_worker *worker; /* the caller's */
	VEC(pthread_t) threads;
	/* Only the caller's thread touches these. */
	struct chunker *chunker;
	VEC(struct task *) spare;

	pthread_mutex_t lock;
	pthread_cond_t queued;
	pthread_cond_t completed;
	/* A ring, with taken <= started <= issued. */
	struct task **queue;
	size_t size;
	size_t taken;
	size_t started;
	size_t issued;
	bool finished;
};

/* Called and returns with the lock held. */
static void decode_next(struct pipeline *pipeline, struct flow_worker *worker)
{
	struct task *task = pipeline->queue[pipeline->started++ % pipeline->size];

	pthread_mutex_unlock(&pipeline->lock);
	flow_decode(worker, &task->job.chunk, &task->batch);
	pthread_mutex_lock(&pipeline->lock);
	task->done = true;
	pthread_cond_signal(&pipeline->completed);
}

static void *run_thread(void *argument)
{
	struct pipeline *pipeline = argument;
	struct flow_worker *worker = flow_worker_new(pipeline->flow);

	pthread_mutex_lock(&pipeline->lock);
	while (!pipeline->finished) {
		if (pipeline->started < pipeline->issued)
			decode_next(pipeline, worker);
		else
			pthread_cond_wait(&pipeline->queued, &pipeline->lock);
	}
	pthread_mutex_unlock(&pipeline->lock);
	flow_worker_free(worker);
	return NULL;
}

static struct task *new_task(struct pipeline *pipeline, const struct job *job)
{
	struct task *task = pipeline->spare.count ? pipeline->spare.items[--pipeline->spare.count] :
						    xcalloc(1, sizeof(*task));

	task->job = *job;
	task->done = false;
	return task;
}

struct task *pipeline_decode(struct pipeline *pipeline, const struct job *job)
{
	struct task *task = new_task(pipeline, job);

	flow_decode(pipeline->worker, &job->chunk, &task->batch);
	return task;
}

void pipeline_flush(struct pipeline *pipeline)
{
	size_t started;

	pthread_mutex_lock(&pipeline->lock);
	started = pipeline->started;
	for (pipeline->started = pipeline->issued; pipeline->taken < pipeline->issued;
	     pipeline->taken++) {
		struct task *task = pipeline->queue[pipeline->taken % pipeline->size];

		while (pipeline->taken < started && !task->done)
			pthread_cond_wait(&pipeline->completed, &pipeline->lock);
		*vec_push(&pipeline->spare) = task;
	}
	pthread_mutex_unlock(&pipeline->lock);
}

void pipeline_fill(struct pipeline *pipeline)
{
	struct job job;

	while (pipeline->issued - pipeline->taken < pipeline->size &&
	       chunker_next(pipeline->chunker, &job)) {
		struct task *task = new_task(pipeline, &job);

		pthread_mutex_lock(&pipeline->lock);
		pipeline->queue[pipeline->issued++ % pipeline->size] = task;
		pthread_cond_signal(&pipeline->queued);
		pthread_mutex_unlock(&pipeline->lock);
	}
}

struct pipeline *pipeline_start(struct chunker *chunker, struct flow *flow, unsigned int nr_threads)
{
	struct pipeline *pipeline = xcalloc(1, sizeof(*pipeline));

	nr_threads = min((u64)nr_threads, chunker->total_bytes / MIN_BYTES_PER_THREAD + 1);
	*pipeline = (struct pipeline){
		.flow = flow,
		.worker = flow_worker_new(flow),
		.chunker = chunker,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.queued = PTHREAD_COND_INITIALIZER,
		.completed = PTHREAD_COND_INITIALIZER,
		.size = nr_threads > 1 ? nr_threads * TASKS_PER_THREAD : 1,
	};
	pipeline->queue = xcalloc(pipeline->size, sizeof(struct task *));
	pipeline_fill(pipeline);
	/* Failing to create a thread is harmless: the existing threads do all the work. */
	for (pthread_t thread;
	     --nr_threads && !pthread_create(&thread, NULL, run_thread, pipeline);)
		*vec_push(&pipeline->threads) = thread;
	return pipeline;
}

void pipeline_finish(struct pipeline *pipeline)
{
	pipeline_flush(pipeline);
	pthread_mutex_lock(&pipeline->lock);
	pipeline->finished = true;
	pthread_cond_broadcast(&pipeline->queued);
	pthread_mutex_unlock(&pipeline->lock);
	vec_for_each(thread, &pipeline->threads)
		pthread_join(*thread, NULL);
	vec_for_each(task, &pipeline->spare) {
		flow_batch_free(&(*task)->batch);
		time_curve_free(&(*task)->curve);
		free(*task);
	}
	flow_worker_free(pipeline->worker);
	vec_free(&pipeline->threads);
	vec_free(&pipeline->spare);
	free(pipeline->queue);
	free(pipeline);
}

const struct job *pipeline_peek(struct pipeline *pipeline)
{
	if (pipeline->taken == pipeline->issued)
		return NULL;
	return &pipeline->queue[pipeline->taken % pipeline->size]->job;
}

struct task *pipeline_take(struct pipeline *pipeline)
{
	struct task *task = pipeline->queue[pipeline->taken % pipeline->size];

	pthread_mutex_lock(&pipeline->lock);
	while (!task->done) {
		if (pipeline->started < pipeline->issued)
			decode_next(pipeline, pipeline->worker);
		else
			pthread_cond_wait(&pipeline->completed, &pipeline->lock);
	}
	pipeline->taken++;
	pthread_mutex_unlock(&pipeline->lock);
	pipeline_fill(pipeline);
	return task;
}

void pipeline_recycle(struct pipeline *pipeline, struct task *task)
{
	const struct chunk *chunk = &task->job.chunk;

	release_behind(&chunk->span.stream->bytes, chunk->span.start, chunk->until);
	*vec_push(&pipeline->spare) = task;
}
