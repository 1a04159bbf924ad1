// SPDX-License-Identifier: GPL-2.0
/* /dev/simple-pt */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "compat/compat.h"
#include "core.h"

/* The file is made of windows: first the selected CPU's ring, then each CPU's in turn. */
#define WINDOW_SHIFT 40

/* The sizes of the structures' first versions; no caller has a smaller one. */
#define MIN_CAPS_SIZE	 offsetofend(struct simple_pt_caps, nominal_ratio)
#define MIN_CONFIG_SIZE	 offsetofend(struct simple_pt_config, mtc_freq)
#define MIN_STATUS_SIZE	 offsetofend(struct simple_pt_status, control)
#define MIN_REFUSAL_SIZE offsetofend(struct simple_pt_refusal, reason)

struct spt_client {
	unsigned int cpu;
	struct mutex lock; /* protects @refusal */
	struct simple_pt_refusal refusal;
};

/* Returns the size that the caller claims for its structure, or an error. */
static long get_size(const void __user *argument, size_t min_size)
{
	u64 size;

	if (get_user(size, (const u64 __user *)argument))
		return -EFAULT;
	if (size < min_size)
		return -EINVAL;
	return size > PAGE_SIZE ? -E2BIG : size;
}

/* @reply, like every structure of the interface, begins with its size. */
static long put_reply(void __user *argument, void *reply, size_t known_size, size_t min_size)
{
	long size = get_size(argument, min_size);
	size_t common;

	if (size < 0)
		return size;
	common = min_t(size_t, size, known_size);
	*(u64 *)reply = common;
	if (copy_to_user(argument, reply, common) || clear_user(argument + common, size - common))
		return -EFAULT;
	return 0;
}

static long get_caps(struct simple_pt_caps __user *argument)
{
	const struct simple_pt_caps *known;
	struct simple_pt_caps caps;
	u64 cpu;

	if (get_user(cpu, &argument->cpu))
		return -EFAULT;
	known = spt_cpu_caps(cpu);
	if (!known)
		return -ENODEV;
	caps = *known;
	return put_reply(argument, &caps, sizeof(caps), MIN_CAPS_SIZE);
}

static long get_config(struct simple_pt_config __user *argument)
{
	struct spt_view view;

	spt_trace_view(&view);
	spt_rings_put(view.rings);
	return put_reply(argument, &view.config, sizeof(view.config), MIN_CONFIG_SIZE);
}

static int read_status(u64 cpu, struct simple_pt_status *status)
{
	struct spt_ring *ring;
	struct spt_view view;

	spt_trace_view(&view);
	ring = spt_rings_find(view.rings, cpu);
	if (ring) {
		u64 written = READ_ONCE(ring->written);

		*status = (struct simple_pt_status){
			.cpu = cpu,
			.flags = (view.running ? SIMPLE_PT_STATUS_RUNNING : 0) |
				 (view.of_knobs ? SIMPLE_PT_STATUS_KNOBS : 0) |
				 (written >= ring->size ? SIMPLE_PT_STATUS_WRAPPED : 0) |
				 (ring->laps_unknown ? SIMPLE_PT_STATUS_LAPS_UNKNOWN : 0),
			.buffer_size = ring->size,
			.mmap_offset = (cpu + 1) << WINDOW_SHIFT,
			.offset = written % ring->size,
			.written = written,
			.lost = written - min(written, ring->size),
			.interruptions = ring->interruptions,
			.errors = ring->errors,
			.control = ring->control,
		};
	}
	spt_rings_put(view.rings);
	return ring ? 0 : -ENODEV;
}

static long get_status(struct simple_pt_status __user *argument)
{
	struct simple_pt_status status;
	u64 cpu;

	if (get_user(cpu, &argument->cpu))
		return -EFAULT;
	return read_status(cpu, &status) ?:
		       put_reply(argument, &status, sizeof(status), MIN_STATUS_SIZE);
}

static long get_refusal(struct spt_client *client, struct simple_pt_refusal __user *argument)
{
	struct simple_pt_refusal refusal;

	mutex_lock(&client->lock);
	refusal = client->refusal;
	mutex_unlock(&client->lock);
	return put_reply(argument, &refusal, sizeof(refusal), MIN_REFUSAL_SIZE);
}

static long configure(struct file *file, const void __user *argument, struct simple_pt_refusal *why)
{
	long size = get_size(argument, MIN_CONFIG_SIZE);
	struct simple_pt_config config;
	int error;

	if (size < 0)
		return spt_refuse(why, size, "the configuration's size is wrong or unreadable");
	error = copy_struct_from_user(&config, sizeof(config), argument, size);
	if (error == -E2BIG)
		return spt_refuse(why, error, "the configuration needs a newer module");
	if (error)
		return spt_refuse(why, error, "the configuration is unreadable");
	/* The knobs may pass through this state, since they are turned one at a time. */
	if (!(config.flags & (SIMPLE_PT_USER | SIMPLE_PT_KERNEL)))
		return spt_refuse(why, -EINVAL, "neither user space nor the kernel is selected");
	return spt_trace_configure(file, &config, why);
}

/* The requests that change the trace, and that explain themselves when they fail. */
static long control(struct file *file, unsigned int request, void __user *argument)
{
	struct spt_client *client = file->private_data;
	struct simple_pt_refusal why = {};
	long error;

	if (request == SIMPLE_PT_CONFIGURE)
		error = configure(file, argument, &why);
	else if (argument)
		error = spt_refuse(&why, -EINVAL, "the argument of start and stop must be 0");
	else if (request == SIMPLE_PT_START)
		error = spt_trace_start(file, &why);
	else
		error = spt_trace_stop(file, &why);

	mutex_lock(&client->lock);
	client->refusal = why;
	mutex_unlock(&client->lock);
	return error;
}

static long select_cpu(struct spt_client *client, unsigned long cpu)
{
	if (cpu >= nr_cpu_ids || !cpu_online(cpu))
		return -EINVAL;
	WRITE_ONCE(client->cpu, cpu);
	return 0;
}

/* No ring reaches 2 GiB, so both answers fit. */
static long get_size_or_offset(struct spt_client *client, unsigned int request, u32 __user *answer)
{
	struct simple_pt_status status;
	int error = read_status(READ_ONCE(client->cpu), &status);

	if (error)
		return error;
	if (request == SIMPLE_PT_GET_SIZE)
		return put_user(status.buffer_size, answer);
	if (status.flags & SIMPLE_PT_STATUS_RUNNING)
		return -EIO;
	return put_user(status.offset, answer);
}

static long spt_ioctl(struct file *file, unsigned int request, unsigned long value)
{
	struct spt_client *client = file->private_data;
	void __user *argument = (void __user *)value;

	switch (request) {
	case SIMPLE_PT_SET_CPU:
		return select_cpu(client, value);
	case SIMPLE_PT_GET_SIZE:
	case SIMPLE_PT_GET_OFFSET:
		return get_size_or_offset(client, request, argument);
	case SIMPLE_PT_GET_CAPS:
		return get_caps(argument);
	case SIMPLE_PT_GET_CONFIG:
		return get_config(argument);
	case SIMPLE_PT_GET_STATUS:
		return get_status(argument);
	case SIMPLE_PT_GET_REFUSAL:
		return get_refusal(client, argument);
	case SIMPLE_PT_CONFIGURE:
	case SIMPLE_PT_START:
	case SIMPLE_PT_STOP:
		return control(file, request, argument);
	default:
		return -ENOTTY;
	}
}

/* A mapping holds the file, and the file holds the module. */
static int spt_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct spt_client *client = file->private_data;
	unsigned long window = vma->vm_pgoff >> (WINDOW_SHIFT - PAGE_SHIFT);
	struct spt_ring *ring;
	struct spt_view view;
	int error;

	if (vma->vm_flags & VM_WRITE)
		return -EPERM;
	if (vma->vm_pgoff % BIT(WINDOW_SHIFT - PAGE_SHIFT))
		return -EINVAL;
	/* Without VM_MAYWRITE, neither mprotect() nor a debugger can write later. */
	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP, VM_MAYWRITE);

	spt_trace_view(&view);
	ring = spt_rings_find(view.rings, window ? window - 1 : READ_ONCE(client->cpu));
	if (!ring)
		error = -ENODEV;
	else if (vma->vm_end - vma->vm_start > ring->size)
		error = -EINVAL;
	else
		error = spt_ring_map(ring, vma);
	spt_rings_put(view.rings);
	return error;
}

static int spt_open(struct inode *inode, struct file *file)
{
	struct spt_client *client;
	int error = spt_check_access();

	if (error)
		return error;
	client = kzalloc(sizeof(*client), GFP_KERNEL);
	if (!client)
		return -ENOMEM;
	mutex_init(&client->lock);
	file->private_data = client;
	return 0;
}

static int spt_release(struct inode *inode, struct file *file)
{
	spt_trace_release(file);
	kfree(file->private_data);
	return 0;
}

static const struct file_operations spt_operations = {
	.owner = THIS_MODULE,
	.open = spt_open,
	.release = spt_release,
	.unlocked_ioctl = spt_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = spt_mmap,
	.llseek = noop_llseek,
};

static struct miscdevice spt_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "simple-pt",
	.fops = &spt_operations,
	.mode = 0600,
};

int spt_device_init(void)
{
	return misc_register(&spt_device);
}

void spt_device_exit(void)
{
	misc_deregister(&spt_device);
}
