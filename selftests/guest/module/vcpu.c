// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Plays a thread that runs a KVM guest three times, with the help of kernel/neighbour. To a trace of
 * user space, a guest's program is code that runs between KVM's two tracepoints, as guest() does.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

static volatile int sink;

__attribute__((noinline)) static void guest(void)
{
	sink++;
}

__attribute__((noinline)) static void emulate_device(void)
{
	sink--;
}

static void on_kick(int signal)
{
	sink = signal;
}

/* There is only one call of write(), so that the first seems to return where the last does. */
__attribute__((noinline)) static void kvm_run(int vcpu, const char *volatile letter)
{
	while (write(vcpu, letter, 1) == 1 && *letter++ == 'e')
		guest();
}

int main(void)
{
	int vcpu = open("/sys/module/neighbour/parameters/vcpu", O_WRONLY);

	/* After a context switch KVM would enter the guest anew, which this program cannot. */
	if (vcpu < 0 || sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 99 }))
		err(1, "cannot begin");
	signal(SIGUSR1, on_kick);
	kvm_run(vcpu, "ex");
	emulate_device();
	kvm_run(vcpu, "eees");
	emulate_device();
	kvm_run(vcpu, "eex");
	emulate_device();
	return 0;
}
