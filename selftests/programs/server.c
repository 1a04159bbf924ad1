// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 *   server sleeps   calls handle() 200 times. Four calls sleep; prints the number and length of each.
 *   server load     serves a child of its own over loopback, with three threads, until the file "stop"
 *                   exists. The file "slow" asks for one slow request. Each answer removes the file
 *                   "ping". Fails unless all are answered.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NR_THREADS 3
#define SLOW_US	   1500000

struct request {
	long number;
	long sleep_us;
};

static __attribute__((noinline)) void wait_for_disk(long microseconds)
{
	if (usleep(microseconds))
		err(1, "usleep");
}

__attribute__((noinline)) long handle(struct request request)
{
	volatile long sum = request.number;

	for (int i = 0; i < 100; i++)
		sum += i;
	if (request.sleep_us)
		wait_for_disk(request.sleep_us);
	return sum;
}

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void sleeps(void)
{
	long lengths[201];

	/* The program's own clock would count the translation of what runs for the first time. */
	wait_for_disk(1);
	for (int i = 1; i <= 200; i++) {
		long began = now_ns();

		handle((struct request){ i, i % 50 == 25 ? 200000 + 1000 * i : 0 });
		lengths[i] = now_ns() - began;
	}
	for (int i = 25; i <= 200; i += 50)
		printf("%d %ld\n", i, lengths[i]);
}

/* It takes any interrupted call for a failure. */
static void *serve(void *listener)
{
	int client = accept(*(int *)listener, NULL, NULL), events = epoll_create1(0);
	struct epoll_event event = { EPOLLIN };
	struct request request;

	epoll_ctl(events, EPOLL_CTL_ADD, client, &event);
	while (epoll_wait(events, &event, 1, 100000) == 1) {
		ssize_t size = read(client, &request, sizeof(request));
		long answer;

		if (!size)
			return NULL;
		answer = handle(request);
		if (size != sizeof(request) || write(client, &answer, sizeof(answer)) < 0)
			break;
	}
	err(1, "server");
}

static void send_requests(const struct sockaddr_in *address)
{
	int sockets[NR_THREADS];
	long number = 0, answer;

	for (int i = 0; i < NR_THREADS; i++) {
		sockets[i] = socket(AF_INET, SOCK_STREAM, 0);
		if (connect(sockets[i], (const struct sockaddr *)address, sizeof(*address)))
			err(1, "connect");
	}
	for (bool is_last = false; !is_last; number++) {
		struct request request = { number, unlink("slow") ? 0 : SLOW_US };
		int server = sockets[number % NR_THREADS];

		is_last = !access("stop", F_OK);
		if (write(server, &request, sizeof(request)) < 0 ||
		    read(server, &answer, sizeof(answer)) != sizeof(answer) ||
		    answer != number + 4950)
			errx(1, "request %ld was lost", number);
		unlink("ping");
		if (number == NR_THREADS)
			fclose(fopen("ready", "w"));
		usleep(200);
	}
	printf("%ld requests were answered\n", number);
	exit(EXIT_SUCCESS);
}

static int load(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), status;
	socklen_t size = sizeof(address);
	pthread_t threads[NR_THREADS];

	if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, NR_THREADS) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		err(1, "listen");
	if (!fork())
		send_requests(&address);
	for (int i = 0; i < NR_THREADS; i++)
		pthread_create(&threads[i], NULL, serve, &listener);
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	return wait(&status) < 0 || status;
}

int main(int argc, char **argv)
{
	alarm(600);
	if (argc > 1 && !strcmp(argv[1], "load"))
		return load();
	sleeps();
	return EXIT_SUCCESS;
}
