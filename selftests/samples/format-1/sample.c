// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The program in the stored capture. It uses no library, so all the code there is this file's. */

#define SYS_GETPID 39
#define SYS_EXIT   60

#define noinline __attribute__((noinline))

void _start(void);

static long system_call(long number, long argument)
{
	asm volatile("syscall" : "+a"(number) : "D"(argument) : "rcx", "r11", "memory");
	return number;
}

static noinline long fibonacci(long n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static noinline long square(long n)
{
	return n * n;
}

static noinline void clear(void *bytes, unsigned long count)
{
	asm volatile("rep stosb" : "+D"(bytes), "+c"(count) : "a"(0) : "memory");
}

void _start(void)
{
	long (*volatile functions[])(long) = { fibonacci, square };
	char buffer[100];
	long sum = 0;

	clear(buffer, sizeof(buffer));
	for (long i = 0; i < 10; i++)
		sum += functions[i % 2](i);
	system_call(SYS_GETPID, 0);
	system_call(SYS_EXIT, sum);
}
