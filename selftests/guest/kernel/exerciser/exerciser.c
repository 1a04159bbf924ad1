// SPDX-License-Identifier: GPL-2.0
/*
 * Stands in for a driver that is being worked on.  Each letter that is written to /proc/exerciser
 * is one call of my_op().  The tests find lines by the comments at their ends.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/spinlock.h>
#include <linux/uaccess.h>

#define __distinct __attribute__((noipa))

#define SLEEP_MS       300
#define POLLS	       20000
#define LOCKUP_SECONDS 7
#define HANG_SECONDS   4

static DEFINE_RAW_SPINLOCK(device_lock);
static int sink;

static __always_inline void add(int amount)
{
	WRITE_ONCE(sink, READ_ONCE(sink) + amount); /* the innermost */
}

static __always_inline void add_twice(int amount)
{
	add(amount); /* the first of two */
	add(amount);
}

static __distinct void poll_device(void)
{
	int i;

	for (i = 0; i < POLLS; i++)
		add(i);
}

/* The inner pair must not end the stretch that the lock has begun. */
static __distinct void poll_under_lock(void)
{
	unsigned long outer, inner;

	raw_spin_lock_irqsave(&device_lock, outer); /* the lock */
	local_irq_save(inner);
	poll_device();
	local_irq_restore(inner);
	poll_device();
	raw_spin_unlock_irqrestore(&device_lock, outer);
}

static __distinct void poll_freely(void)
{
	poll_device();
}

static __distinct void lock_up(void)
{
	preempt_disable();
	mdelay(LOCKUP_SECONDS * MSEC_PER_SEC);
	preempt_enable();
}

/* It goes into a section of its own. */
static __cold __distinct void complain(void)
{
	WARN_ON(READ_ONCE(sink) != INT_MIN); /* the warning */
}

static __distinct void my_op(char what)
{
	add_twice(what); /* every call */
	if (what == 's')
		msleep(SLEEP_MS); /* the sleep */
	else if (what == 'i')
		poll_under_lock();
	else if (what == 'p')
		poll_freely();
	else if (what == 'l')
		lock_up(); /* the lockup */
	else if (what == 'w')
		complain();
	else if (what == 'h')
		ssleep(HANG_SECONDS);
}

static ssize_t exerciser_write(struct file *file, const char __user *text, size_t size, loff_t *at)
{
	char letters[64];
	size_t i;

	size = min(size, sizeof(letters));
	if (copy_from_user(letters, text, size))
		return -EFAULT;
	for (i = 0; i < size; i++)
		my_op(letters[i]);
	return size;
}

static const struct proc_ops exerciser_ops = { .proc_write = exerciser_write };

static int __init exerciser_init(void)
{
	add_twice(1); /* at the start */
	return proc_create("exerciser", 0200, NULL, &exerciser_ops) ? 0 : -ENOMEM;
}
module_init(exerciser_init);

static void __exit exerciser_exit(void)
{
	remove_proc_entry("exerciser", NULL); /* at the end */
}
module_exit(exerciser_exit);

MODULE_DESCRIPTION("Sleeps, polls and warns on request, in a test guest");
MODULE_LICENSE("GPL");
